{{- $deployment := .Files.Get "files/manager.yaml" | fromYaml }}
{{- $_ := set $deployment.metadata "namespace" .Release.Namespace }}
{{- $_ := set $deployment.spec "replicas" .Values.replicas }}

{{- $pod := $deployment.spec.template }}
{{- $_ := merge $pod.metadata.labels .Values.podLabels }}
{{- with .Values.podAnnotations }}{{ $_ := set $pod.metadata "annotations" . }}{{ end }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $field }}{{ $_ := set $pod.spec $field . }}{{ end }}
{{- end }}

{{- $container := first $pod.spec.containers }}
{{- $_ := set $container "image" (required "set image to the Warren image that you built" .Values.image) }}
{{- $_ := mergeOverwrite $container.resources .Values.resources }}
{{- $args := $container.args }}
{{- with .Values.namespaces }}{{ $args = append $args (print "--namespaces=" (join "," .)) }}{{ end }}
{{- with .Values.brokerImage }}{{ $args = append $args (print "--broker-image=" .) }}{{ end }}
{{- $_ := set $container "args" (concat $args .Values.extraArgs) }}
{{ toYaml $deployment }}
