# A GitHub Actions workflow. Copy it to .github/workflows/, and review.sh to ci/.
name: Agent review
on:
  # This event has the secrets, and runs the default branch's workflow. A maintainer's label starts it.
  pull_request_target:
    types: [labeled]
permissions:
  contents: read
jobs:
  review:
    if: github.event.label.name == 'agent-review'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: { path: trusted, persist-credentials: false }
      - name: Install
        env:
          SOURCE: ${{ vars.COFFERDAM_GIT_URL }}
          REVISION: ${{ vars.COFFERDAM_REVISION }}
        run: |
          cargo install --locked --git "$SOURCE" --rev "$REVISION" cofferdam
          sudo install ~/.cargo/bin/cofferdam /usr/local/bin && rm ~/.cargo/bin/cofferdam
          sudo cofferdam doctor --fix --yes
          npm install --global @anthropic-ai/claude-code
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          path: untrusted
          fetch-depth: 2
          persist-credentials: false
      - run: trusted/ci/review.sh untrusted results
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - uses: actions/upload-artifact@v4
        if: always()
        with: { name: review, path: results }
