#!/usr/bin/env bash
# Check out the source trees that the tests read, into the folder to give as CK_TREES.
set -euo pipefail
trees=${1:?Give the folder for the trees.}

# Arguments: the tree's name, the repository, the commit or tag, and a folder in it if not its root.
check_out() {
  local clone
  [ -d "$trees/$1" ] && return
  clone=$(mktemp -d)
  git -C "$clone" init --quiet
  git -C "$clone" fetch --quiet --depth 1 "https://github.com/ROCm/$2" "$3"
  mkdir -p "$trees/$1"
  git -C "$clone" archive "FETCH_HEAD:${4:-}" | tar -x -C "$trees/$1"
  rm -rf "$clone"
}

check_out 2024-10 composable_kernel 8e22e1ae31bbf7086f69d8724e027676791d351a
check_out 2026-05 TheRock 2827a87adad184aefa37aeb1ac7ba631f3f870b8 projects/composablekernel
check_out aiter-2026-08 aiter e4048607a535ace3a2b51ded31b1c8c2d45c0879
check_out 8c90f25 composable_kernel 8c90f25be3fc3dcf5ef2475107bd7130b7c9c7ae
for tag in rocm-5.7.0 rocm-6.1.2 rocm-6.2.2; do
  check_out "$tag" composable_kernel "refs/tags/$tag"
done
