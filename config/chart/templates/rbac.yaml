{{- $namespace := .Release.Namespace | quote }}
{{- range $path, $_ := .Files.Glob "files/rbac/*.yaml" }}
---
{{ $.Files.Get $path | trimPrefix "---\n" | replace "warren-system" $namespace }}
{{- end }}

{{- $binding := .Files.Get "files/role_binding.yaml" | replace "warren-system" $namespace | fromYaml }}
{{- range .Values.namespaces }}
{{- $_ := set $binding "kind" "RoleBinding" }}
{{- $_ := set $binding.metadata "namespace" . }}
---
{{ toYaml $binding }}
{{- else }}
---
{{ toYaml $binding }}
{{- end }}
