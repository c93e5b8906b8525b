name: muster
description: Runs your test suites with muster, on the runner, across a matrix of jobs, or on a fleet
inputs:
  archive:
    description: The URL or path of muster's archive. Without it, muster must be on PATH.
  coordinator:
    description: HOST:PORT of a fleet. Without it the tests run on the runner.
  tls-ca:
    description: The PEM text of the fleet's authority, unless the system knows it
  token:
    description: A token of the coordinator's. Without it, the job's OIDC token is used.
  audience:
    description: Of the OIDC token
    default: muster
  args:
    description: For `muster run`, or for `muster merge`. Quotes group words, and nothing is expanded.
  shard:
    description: I/N, in a matrix of N jobs that share the tests
  step:
    description: >-
      For such a matrix: `history` in the job before it, and `merge` in the job after it
  name:
    description: Tells several such sets of jobs apart, such as one for each version of Python
    default: tests
runs:
  using: composite
  steps:
    # A cache can change while the jobs start, so they all get one copy of it as an artifact.
    - if: inputs.step == 'history'
      uses: actions/cache/restore@v4
      with:
        path: muster-jobs/history
        key: muster-${{ inputs.name }}-at-${{ github.run_id }}
        restore-keys: muster-${{ inputs.name }}-at-
    - if: inputs.shard != '' || inputs.step == 'merge'
      uses: actions/download-artifact@v4
      with:
        name: muster-${{ inputs.name }}-history
        path: muster-jobs
    - if: inputs.step == 'merge'
      uses: actions/download-artifact@v4
      with:
        pattern: muster-${{ inputs.name }}-record-*
        merge-multiple: true
        path: muster-jobs
    - shell: bash
      run: exec "$GITHUB_ACTION_PATH/deploy/action"
      env:
        INPUT_ARCHIVE: ${{ inputs.archive }}
        INPUT_COORDINATOR: ${{ inputs.coordinator }}
        INPUT_TLS_CA: ${{ inputs.tls-ca }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_AUDIENCE: ${{ inputs.audience }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_STEP: ${{ inputs.step }}
        MATRIX_INDEX: ${{ strategy.job-index }}
    - if: inputs.step == 'history'
      uses: actions/upload-artifact@v4
      with:
        name: muster-${{ inputs.name }}-history
        path: muster-jobs/history
        overwrite: true
    # Named by its place in the matrix, so that two jobs with the same shard cannot hide each other.
    - if: always() && inputs.shard != ''
      uses: actions/upload-artifact@v4
      with:
        name: muster-${{ inputs.name }}-record-${{ strategy.job-index }}
        path: muster-jobs/*.record
        overwrite: true
    # A pull request that saved a history of its own would never again see main's newer ones.
    - if: >-
        always() && inputs.step == 'merge' && github.event_name == 'push' &&
        github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
      uses: actions/cache/save@v4
      with:
        path: muster-jobs/history
        key: muster-${{ inputs.name }}-at-${{ github.run_id }}-${{ github.run_attempt }}
