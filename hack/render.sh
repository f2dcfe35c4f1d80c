#!/usr/bin/env bash
# Renders each folder of the chart's templates, with the default values, as a kustomization in config/.
set -euo pipefail
cd "$(dirname "$0")/.."
export LC_ALL=C

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
bin/servers/helm template weir charts/weir --namespace weir-system --output-dir "$out" \
  --set monitoring.serviceMonitor=true,monitoring.alerts=true >/dev/null

header='# Code generated from charts/weir by `make generate`. DO NOT EDIT.'
for source in "$out"/weir/templates/*/; do
  target=config/$(basename "$source")
  rm -rf "$target"
  mkdir "$target"
  printf '%s\napiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n' "$header" >"$target/kustomization.yaml"
  for file in "$source"*; do
    { echo "$header" && sed '/^# Source: /d; /^$/d' "$file"; } >"$target/${file##*/}"
    echo "  - ${file##*/}" >>"$target/kustomization.yaml"
  done
done
