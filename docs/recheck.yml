# Copy this to .github/workflows/ in a repository that has recipes/ and results/. Then set the repository variable
# REPRO_HARNESS to what pip should install (a git URL with a commit, or a wheel), and set Pages to deploy from Actions.
# It passes actionlint. It is untested on GitHub.
name: recheck

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions: {}

concurrency: recheck

jobs:
  # The only job that runs probes. It can write nothing.
  recheck:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
    outputs:
      status: ${{ steps.recheck.outputs.status }}
      news: ${{ steps.recheck.outputs.news }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "${HARNESS:?set the repository variable REPRO_HARNESS}"
        env:
          HARNESS: ${{ vars.REPRO_HARNESS }}
      - id: recheck
        run: |
          mkdir report
          status=0
          repro recheck > report/recheck.txt || status=$?
          echo "status=$status" >> "$GITHUB_OUTPUT"
          # Trouble with one recipe outranks another's news in the exit status, so the news is looked for in the text.
          if grep '^NEWS ' report/recheck.txt > report/news.txt; then echo "news=yes" >> "$GITHUB_OUTPUT"; fi
          repro publish
      - uses: actions/upload-artifact@v7
        with:
          name: results
          path: |
            results
            report
      - uses: actions/upload-pages-artifact@v5
        with:
          path: results/_site

  commit:
    needs: recheck
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - run: rm -rf results
      - uses: actions/download-artifact@v8
        with:
          name: results
      - run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git add --all results
          git diff --cached --quiet || { git commit --message "Recheck the recipes" && git push; }

  site:
    needs: recheck
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5

  tell:
    needs: recheck
    if: needs.recheck.outputs.news == 'yes'
    runs-on: ubuntu-latest
    permissions:
      issues: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: results
      # Indented, so that a probe's words stay text in the issue.
      - run: |
          { echo "@$GITHUB_REPOSITORY_OWNER"; echo; head -c 50000 report/news.txt | sed 's/^/    /'; } > body.md
          gh issue create --repo "$GITHUB_REPOSITORY" --title "A verdict changed" --body-file body.md
        env:
          GH_TOKEN: ${{ github.token }}

  trouble:
    needs: recheck
    if: needs.recheck.outputs.status > 1
    runs-on: ubuntu-latest
    steps:
      - run: echo "Some recipes could not be rechecked; see the log of the recheck job." && exit 1
