# Open WebUI, through Leadline, to Ollama. docs/installing.md has the steps.
services:
  ollama:
    image: ollama/ollama
    restart: unless-stopped
    volumes:
      - ollama:/root/.ollama
    # With an NVIDIA GPU and its container toolkit, add:
    # gpus: all

  leadline:
    build: .
    restart: unless-stopped
    depends_on: [ollama]
    environment:
      LEADLINE_UPSTREAM: http://ollama:11434
      # Open WebUI's own tools are more than Ollama's smallest default window can hold.
      LEADLINE_NUM_CTX: "16384"
      LEADLINE_API_KEY: ${LEADLINE_API_KEY:?Put LEADLINE_API_KEY and a secret of letters and digits in .env}
    ports:
      - 127.0.0.1:11435:11435
    volumes:
      - leadline:/data

  open-webui:
    image: ghcr.io/open-webui/open-webui:main
    restart: unless-stopped
    depends_on: [leadline]
    environment:
      OLLAMA_BASE_URL: http://leadline:11435
      OLLAMA_API_CONFIGS: '{"0": {"key": "${LEADLINE_API_KEY}"}}'
      ENABLE_OPENAI_API: "false"
    ports:
      - 127.0.0.1:3000:8080
    volumes:
      - open-webui:/app/backend/data

volumes:
  ollama:
  leadline:
  open-webui:
