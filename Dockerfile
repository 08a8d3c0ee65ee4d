FROM python:3.13-slim

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir /source
RUN useradd --create-home leadline && install -d -o leadline /data

USER leadline
VOLUME /data
# Other containers must reach it, so it listens on every address, and needs LEADLINE_API_KEY.
ENV LEADLINE_HOST=0.0.0.0 LEADLINE_PORT=11435 LEADLINE_STORE=/data/leadline.db
EXPOSE 11435

ENTRYPOINT ["leadline"]
CMD ["serve"]
