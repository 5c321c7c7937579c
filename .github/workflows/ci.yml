name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0  # speed is held against an earlier commit
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: sudo apt-get update && sudo apt-get install -y libgl1 libglib2.0-0
      - run: pip install nox
      - run: nox -s lint tests
      - name: Regression gate
        env:
          # A push may hold several commits. After a forced push the old head is gone, and the gate picks for itself.
          BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: |
          if git cat-file -e "$BASE^{commit}"; then set -- --against "$BASE"; fi
          nox -s regression -- "$@"
      - name: Show the gate's summary
        if: ${{ !cancelled() && hashFiles('results/gate/gate.md') != '' }}
        run: cat results/gate/gate.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: gate
          if-no-files-found: ignore
          path: |
            results/gate/junit.xml
            results/gate/logs
