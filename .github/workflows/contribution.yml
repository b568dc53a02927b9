name: Contribution
on:
  pull_request:
    paths: ["methods/**.py", "datasets/**.py"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  summary:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install -e .
      - name: Checks
        run: |
          echo "## Checks" >> "$GITHUB_STEP_SUMMARY"
          git diff -z --name-only --diff-filter=d HEAD^1 HEAD -- 'methods/*.py' 'datasets/*.py' |
            xargs -0 -r debiasbench check --format markdown >> "$GITHUB_STEP_SUMMARY"
      - name: Standing
        if: ${{ !cancelled() }}
        run: debiasbench leaderboard leaderboard --out "$RUNNER_TEMP/site" --format markdown >> "$GITHUB_STEP_SUMMARY"
