name: Leadline gate
description: Fail unless a model holds at a depth, or unless an agent passes its tasks.
inputs:
  suite:
    description: A built-in suite, or a file.
    default: recall
  upstream:
    description: The server's URL. Give this to probe a model.
  upstream-key:
    description: The server's API key.
  model:
    description: The model. By default, the one that is loaded.
  require-depth:
    description: Pass only if the safe depth is at least this many tokens.
  agent:
    description: An agent's command, with one argument on each line. Give this to grade it.
  arguments:
    description: More options for `leadline probe` or `leadline grade`, with one word on each line.
  artifact:
    description: The name of the artifact that holds the reports.
    default: leadline
outputs:
  status:
    description: The exit status, which is 0 for held, 10 for degraded and 11 for undecided.
    value: ${{ steps.gate.outputs.status }}
  folder:
    description: The folder with junit.xml, summary.md, report.html and result.json.
    value: ${{ steps.gate.outputs.folder }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/leadline-venv"
        "$RUNNER_TEMP/leadline-venv/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../../..[mcp]"
    - id: gate
      shell: bash
      # Inputs go through variables, so that none of them is ever read as shell code.
      env:
        GATE_PYTHON: ${{ runner.temp }}/leadline-venv/bin/python
        GATE_SUITE: ${{ inputs.suite }}
        GATE_UPSTREAM: ${{ inputs.upstream }}
        GATE_MODEL: ${{ inputs.model }}
        GATE_REQUIRE_DEPTH: ${{ inputs.require-depth }}
        GATE_AGENT: ${{ inputs.agent }}
        GATE_ARGUMENTS: ${{ inputs.arguments }}
        LEADLINE_UPSTREAM_KEY: ${{ inputs.upstream-key }}
      run: bash "$GITHUB_ACTION_PATH/gate.sh"
    - if: ${{ !cancelled() && steps.gate.outputs.folder }}
      uses: actions/upload-artifact@v5
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.gate.outputs.folder }}
