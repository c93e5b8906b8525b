# For .github/workflows/. It needs no service and no secret, so it also works for forks.
name: tests
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
env:
  ARCHIVE: https://example.com/muster-0.1.0-linux-x86_64.tar.gz
jobs:
  history:
    runs-on: ubuntu-24.04
    steps:
      - uses: acme/muster@main # Your copy of muster's repository.
        with: { step: history }
  test:
    needs: history
    strategy:
      fail-fast: false
      matrix: { job: [1, 2, 3, 4] }
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: pip install . pytest
      - uses: acme/muster@main
        with:
          archive: ${{ env.ARCHIVE }}
          shard: ${{ matrix.job }}/4
          args: -- pytest test
  # Make this the required check. GitHub would count it as a success if it were skipped.
  verdict:
    needs: test
    if: always()
    runs-on: ubuntu-24.04
    steps:
      - uses: acme/muster@main
        with:
          archive: ${{ env.ARCHIVE }}
          step: merge
