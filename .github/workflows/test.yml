name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      CK_TREES: ${{ github.workspace }}/../trees
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Check out the pinned commits of CK and aiter
        run: tools/check_out_trees.sh "$CK_TREES"
      - run: make test-all
