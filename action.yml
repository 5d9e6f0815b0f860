name: repro-harness
description: Say on which releases the bug of each issue happens, or which upgrade of a pull request broke the tests.
inputs:
  culprit:
    description: The command that runs your tests. With it, the upgrade of a pull request is searched, and no issue.
    default: ""
  culprit-flags:
    description: More flags for `repro culprit`, such as "--python 3.13 --service redis".
    default: ""
  issue:
    description: The number of one issue. Without it, every open issue is gone through.
    default: ""
  label:
    description: Only issues with this label.
    default: ""
  comment:
    description: With "true", keep one comment on each confirmed issue. The job needs the permission `issues` as write.
    default: "false"
  only-fixes:
    description: With "true", comment only on issues that are fixed.
    default: "false"
  ask:
    description: With "true", also ask for a script where nothing could be run.
    default: "false"
  forward:
    description: With "true", look only for the fix, and not for the release that brought the bug.
    default: "false"
  rulings:
    description: The folder of your checkout that holds the committed rulings/ and recipes/.
    default: .
  main:
    description: With "true", also run the head of the default branch.
    default: "false"
  deadline:
    description: Seconds after which the answers so far are saved, for the next run to go on from. A job ends at 21600.
    default: "18000"
  token:
    description: For reading issues and writing comments. It never reaches a container.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Restore the answers of earlier runs
      if: inputs.culprit == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/repro
        key: repro-harness-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: repro-harness-
    - name: Install
      shell: bash
      run: make --directory "$GITHUB_ACTION_PATH" setup
    # Inputs reach the shell only as variables, and an issue's text only the harness, through the API.
    - name: Find the upgrade that broke the tests
      if: inputs.culprit != ''
      shell: bash
      env:
        COMMAND: ${{ inputs.culprit }}
        FLAGS: ${{ inputs.culprit-flags }}
      run: |
        # For a pull request, HEAD is its merge commit. The event's base.sha can be older than that one's first parent.
        if ! git cat-file -e 'HEAD^1^{commit}' 2> /dev/null; then
          echo "::error::The checkout lacks the commit before HEAD. Give actions/checkout fetch-depth: 2."
          exit 2
        fi
        # Both inputs are split into words as a shell would, and nothing in them is run on this machine.
        mapfile -d '' words < <(printf '%s -- %s' "$FLAGS" "$COMMAND" | xargs printf '%s\0')
        # What the tests print could otherwise pass for a command to the runner.
        pause=$(openssl rand -hex 16)
        echo "::stop-commands::$pause"
        status=0
        "$GITHUB_ACTION_PATH/.venv/bin/repro" culprit '--good=HEAD^1' --format=markdown "${words[@]}" \
          >> "$GITHUB_STEP_SUMMARY" || status=$?
        echo "::$pause::"
        exit "$status"
    - name: Answer
      if: inputs.culprit == ''
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        ISSUE: ${{ inputs.issue }}
        LABEL: ${{ inputs.label }}
        COMMENT: ${{ inputs.comment }}
        ONLY_FIXES: ${{ inputs.only-fixes }}
        ASK: ${{ inputs.ask }}
        FORWARD: ${{ inputs.forward }}
        RULINGS: ${{ github.workspace }}/${{ inputs.rulings }}
        MAIN: ${{ inputs.main }}
        DEADLINE: ${{ inputs.deadline }}
      run: |
        mkdir -p "$RUNNER_TEMP/repro"
        cd "$RUNNER_TEMP/repro"
        # The checkout decides which rulings there are, so one that was deleted there is taken back.
        rm -rf rulings
        for folder in rulings recipes; do
          if [[ -d $RULINGS/$folder ]]; then cp -R "$RULINGS/$folder" .; fi
        done
        export GH_HOST="${GITHUB_SERVER_URL#*://}"
        words=("$GITHUB_SERVER_URL/$GITHUB_REPOSITORY${ISSUE:+/issues/$ISSUE}" "--deadline=$DEADLINE")
        if [[ -n $LABEL ]]; then words+=("--label=$LABEL"); fi
        if [[ $COMMENT == true ]]; then words+=(--comment); fi
        if [[ $ONLY_FIXES == true ]]; then words+=(--only-fixes); fi
        if [[ $ASK == true ]]; then words+=(--ask); fi
        if [[ $FORWARD == true ]]; then words+=(--forward); fi
        if [[ $MAIN == true ]]; then words+=(--main); fi
        # An issue's title could otherwise pass for a command to the runner.
        pause=$(openssl rand -hex 16)
        echo "::stop-commands::$pause"
        status=0
        "$GITHUB_ACTION_PATH/.venv/bin/repro" triage "${words[@]}" || status=$?
        "$GITHUB_ACTION_PATH/.venv/bin/repro" publish > /dev/null || true
        echo "::$pause::"
        # Trouble with one issue is tried again next time.
        if ((status == 3)); then echo "::warning::Some issues met trouble."; else exit "$status"; fi
    # Also after a failure. Where the cache is read-only, this only warns.
    - name: Save the answers
      if: always() && inputs.culprit == ''
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/repro
        key: repro-harness-${{ github.run_id }}-${{ github.run_attempt }}
    # Enterprise Server has no artifacts of this kind.
    - name: Keep the pages
      if: inputs.culprit == '' && (github.server_url == 'https://github.com' || endsWith(github.server_url, '.ghe.com'))
      uses: actions/upload-artifact@v7
      with:
        name: repro-harness-site
        path: ${{ runner.temp }}/repro/results/_site
