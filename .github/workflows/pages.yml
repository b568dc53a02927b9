name: Publish the leaderboard
on:
  push:
    branches: [main]
    # The page is rendered here, so it changes with the templates and the code as well as with the results.
    paths: ["leaderboard/**", "benchmark/**", "pyproject.toml", ".github/workflows/pages.yml"]
  workflow_dispatch:
permissions:
  contents: read
  pages: write
  id-token: write
concurrency: pages
jobs:
  publish:
    runs-on: ubuntu-latest
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: |
          pip install .
          debiasbench leaderboard leaderboard --out site > /dev/null
          cp site/leaderboard.html site/index.html
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v5
