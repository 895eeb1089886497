name: zlgate
description: A regression gate for GPU kernels, with one pull-request comment and no server
branding:
  icon: activity
  color: green

inputs:
  command:
    description: >-
      `record` measures a commit of the main branch. `gate` judges a pull request on one runner.
      `inspect` judges its compiled kernels, with no GPU.
      `report` merges the gates' verdicts, comments, and fails unless all passed. `comment` posts
      the verdict of the run that triggered a `workflow_run` event.
    required: true
  runner:
    description: For `record` and `gate`, the runner's name in the history. For `inspect`, the target.
    default: default
  shard:
    description: For `record` and `gate`, the part of the suite, as I/N.
    default: 1/1
  history:
    description: git:BRANCH, s3://BUCKET/PREFIX, or a folder that outlives the job.
    default: git:zlgate-history
  expect:
    description: For `report`, the runners that have to report, separated by commas.
    default: default
  post:
    description: For `report`, whether to post the comment.
    default: "true"
  python:
    description: Python 3.11 or later. On a GPU runner, the one that has torch and triton.
    default: python3
  working-directory:
    description: The folder of asv.conf.json.
    default: .
  token:
    description: For the history's branch and the comment.
    default: ${{ github.token }}

outputs:
  outcome:
    description: pass, fail or inconclusive
    value: ${{ steps.gate.outputs.outcome || steps.report.outputs.outcome }}
  failed:
    description: How many cases fail the gate
    value: ${{ steps.gate.outputs.failed || steps.report.outputs.failed }}
  title:
    description: The comment's first line
    value: ${{ steps.gate.outputs.title || steps.report.outputs.title }}
  comment-url:
    description: Where the comment is
    value: ${{ steps.report.outputs.comment-url }}

runs:
  using: composite
  steps:
    # A venv of its own that also sees the runner's packages, so nothing is installed among those.
    - name: Install zlgate
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        PYTHON: ${{ inputs.python }}
      run: |
        case "$COMMAND" in
          record | gate | report | comment) extra= ;;
          inspect) extra='[gpu]' ;;
          *) echo "error: command must be record, gate, inspect, report or comment" >&2; exit 2 ;;
        esac
        cd "$RUNNER_TEMP"
        rm -rf zlgate-verdicts zlgate-report
        "$PYTHON" "$GITHUB_ACTION_PATH/scripts/borrowing_venv.py" zlgate-venv
        zlgate-venv/bin/python -m pip install --quiet "$GITHUB_ACTION_PATH$extra" nvidia-ml-py

    - name: Record
      if: inputs.command == 'record'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        SHARD: ${{ inputs.shard }}
        ZLGATE_HISTORY: ${{ inputs.history }}
        ZLGATE_RUNNER: ${{ inputs.runner }}
      run: |
        "$RUNNER_TEMP/zlgate-venv/bin/python" -P -m zlgate run --shard "$SHARD"

    - name: Gate
      id: gate
      if: inputs.command == 'gate' || inputs.command == 'inspect'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ github.event.pull_request.base.ref || github.event.merge_group.base_ref }}
        COMMAND: ${{ inputs.command }}
        GITHUB_TOKEN: ${{ inputs.token }}
        SHARD: ${{ inputs.shard }}
        ZLGATE_HISTORY: ${{ inputs.history }}
        ZLGATE_RUNNER: ${{ inputs.runner }}
      run: |
        step=(compare --measure --shard "$SHARD")
        if [ "$COMMAND" = inspect ]; then
          step=(inspect --base "${BASE#refs/heads/}" --target "$ZLGATE_RUNNER" --allow-empty)
        fi
        name="zlgate-verdict-${ZLGATE_RUNNER//[^A-Za-z0-9._-]/_}-${SHARD//[^0-9]/-}"
        echo "artifact=$name" >> "$GITHUB_OUTPUT"
        "$RUNNER_TEMP/zlgate-venv/bin/python" -P -m zlgate "${step[@]}" \
          --output "$RUNNER_TEMP/zlgate-verdicts/$name.json"

    - name: Keep the verdict
      if: always() && steps.gate.outputs.outcome != ''
      uses: actions/upload-artifact@v7 # zizmor: ignore[unpinned-uses]
      with:
        name: ${{ steps.gate.outputs.artifact }}
        path: ${{ runner.temp }}/zlgate-verdicts
        overwrite: true

    - name: Collect the verdicts
      if: inputs.command == 'report'
      uses: actions/download-artifact@v8 # zizmor: ignore[unpinned-uses]
      with:
        pattern: zlgate-verdict-*
        path: ${{ runner.temp }}/zlgate-verdicts

    - name: Report
      id: report
      if: inputs.command == 'report'
      shell: bash
      env:
        EXPECT: ${{ inputs.expect }}
        GITHUB_TOKEN: ${{ inputs.token }}
        POST: ${{ inputs.post }}
      run: |
        cd "$RUNNER_TEMP"
        options=(--expect "$EXPECT" -o zlgate-report/report.html -o zlgate-report/verdict.json)
        [ "$POST" = true ] || options+=(--no-post)
        zlgate-venv/bin/python -P -m zlgate comment zlgate-verdicts "${options[@]}"

    - name: Keep the full report
      if: always() && inputs.command == 'report' && steps.report.outputs.outcome != ''
      uses: actions/upload-artifact@v7 # zizmor: ignore[unpinned-uses]
      with:
        name: zlgate-report
        path: ${{ runner.temp }}/zlgate-report
        overwrite: true

    - name: Fetch the other run's verdict
      if: inputs.command == 'comment'
      uses: actions/download-artifact@v8 # zizmor: ignore[unpinned-uses]
      with:
        name: zlgate-report
        path: ${{ runner.temp }}/zlgate-report
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ inputs.token }}

    # The other run's check carries the verdict, so a failed or open gate is no failure here.
    - name: Comment
      if: inputs.command == 'comment'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        cd "$RUNNER_TEMP"
        status=0
        zlgate-venv/bin/python -P -m zlgate comment zlgate-report/verdict.json || status=$?
        case $status in 0 | 1 | 3) ;; *) exit $status ;; esac
