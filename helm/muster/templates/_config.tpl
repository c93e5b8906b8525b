{{/* JSON's strings, numbers and lists are TOML's too. */}}
{{- define "muster.keys" -}}
{{- range $key, $value := . }}
{{- if eq $key "allow" }}
allow = [
{{- range $rule := $value }}
  { {{ range $index, $name := keys $rule | sortAlpha }}{{ if $index }}, {{ end }}{{ $name }} = {{ toJson (get $rule $name) }}{{ end }} },
{{- end }}
]
{{- else }}
{{ $key }} = {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "muster.config" -}}
main_branch = {{ .Values.mainBranch | default "main" | toJson }}

[tls]
certificate = "../tls/tls.crt"
key = "../tls/tls.key"
{{- $own := dict "worker" (dict "role" "worker") "test" (dict "role" "client" "project" "helm-test") }}
{{- range $name, $token := merge $own .Values.auth.tokens }}

[token.{{ $name }}]
file = "../tokens/{{ $name }}"
{{- include "muster.keys" $token }}
{{- end }}
{{- range $name, $issuer := .Values.auth.oidc }}

[oidc.{{ $name }}]
{{- include "muster.keys" $issuer }}
{{- end }}
{{- range $name, $project := .Values.projects }}

[project.{{ toJson $name }}]
{{- include "muster.keys" $project }}
{{- end }}
{{- $policy := deepCopy .Values.policy }}
{{- range $name, $pool := include "muster.pools" . | fromYaml }}
  {{- /* A policy holds for all such hardware, so that a leg can be withheld before there is a worker. */}}
  {{- $hardware := ternary $pool.hardware (print $pool.hardware ",pool=" $name) (hasKey $policy $name) }}
  {{- $_ := set $policy $name (merge (get $policy $name | default dict) (dict "hardware" $hardware)) }}
{{- end }}
{{- range $name, $pool := $policy }}

[pool.{{ $name }}]
{{- include "muster.keys" $pool }}
{{- end }}
{{ end }}
