{{/* A role's variables. Takes the root and the role. */}}
{{- define "millrace.env" -}}
{{- $ := first . -}}
{{- $role := last . -}}
{{- $own := get $.Values $role -}}

{{- /* What the chart sets, and the value that changes each. */ -}}
{{- $fixed := dict "MILLRACE_HOST" "0.0.0.0" "MILLRACE_PORT" 8080 "TMPDIR" "/tmp" -}}
{{- $reserved := dict
  "MILLRACE_HOST" "service" "MILLRACE_PORT" "service.port" "TMPDIR" "scratchSize"
  "MILLRACE_FILE_ROOTS" "loader.volume or sourceFiles" "MILLRACE_STAGING_URL" "staging.url"
  "MILLRACE_PLUGINS" "plugins"
  "MILLRACE_CONCURRENCY" "concurrency" "MILLRACE_DRAIN_SECONDS" "drainSeconds" -}}
{{- $roots := list -}}
{{- range include "millrace.claims" . | fromYaml }}{{ $roots = append $roots .path }}{{ end -}}
{{- $_ := set $fixed "MILLRACE_FILE_ROOTS" (prepend $.Values.sourceFiles.urls (join ":" $roots) | compact | join ",") -}}
{{- with $.Values.plugins }}{{ $_ = set $fixed "MILLRACE_PLUGINS" (join "," .) }}{{ end -}}
{{- if $.Values.rotatedTokens.existingClaim }}{{ $_ = set $fixed "MILLRACE_TOKEN_FOLDER" "/var/lib/millrace/tokens" }}{{ end -}}
{{- if ne $role "orchestrator" -}}
  {{- $_ = set $fixed "MILLRACE_CONCURRENCY" $own.concurrency -}}
  {{- $_ = set $fixed "MILLRACE_DRAIN_SECONDS" $own.drainSeconds -}}
{{- end -}}
{{- $staging := $.Values.staging -}}
{{- if $.Values.trial.enabled -}}
  {{- $staging = dict "url" "s3://millrace/staging" "endpoint" (printf "http://%s-s3:9000" (include "millrace.name" $)) -}}
{{- end -}}
{{- $_ = set $fixed "MILLRACE_STAGING_URL" $staging.url -}}
{{- with $staging.region }}{{ $_ = set $fixed "AWS_REGION" . }}{{ end -}}
{{- with $staging.endpoint }}{{ $_ = set $fixed "AWS_ENDPOINT_URL_S3" . }}{{ end -}}

{{- $required := list "MILLRACE_DATABASE_URL" "MILLRACE_REDIS_URL" "MILLRACE_SECRET_KEY" "MILLRACE_API_TOKEN" -}}
{{- $optional := list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" "MILLRACE_OLD_SECRET_KEYS" "MILLRACE_WEBHOOK_SECRET" -}}
{{- $secrets := deepCopy $.Values.secretRefs -}}
{{- range $name := concat $required $optional -}}
  {{- $_ = set $reserved $name "existingSecret or secretRefs" -}}
  {{- if hasKey $secrets $name -}}
  {{- else if include "millrace.secret" $ -}}
    {{- $_ = set $secrets $name (dict "name" (include "millrace.secret" $) "key" $name "optional" (has $name $optional)) -}}
  {{- else if has $name $required -}}
    {{- fail (printf "%s needs a Secret: set existingSecret or secretRefs, or else trial.enabled" $name) -}}
  {{- end -}}
{{- end -}}
{{- if ne $role "orchestrator" -}}
  {{- $secrets = omit $secrets "MILLRACE_API_TOKEN" "MILLRACE_WEBHOOK_URL" "MILLRACE_WEBHOOK_SECRET" -}}
{{- end -}}

{{- $plain := dict -}}
{{- range $given := list $.Values.env $own.env -}}
  {{- range $name, $value := $given -}}
    {{- if hasKey $reserved $name -}}
      {{- fail (printf "env may not set %s: use %s" $name (get $reserved $name)) -}}
    {{- end -}}
    {{- $_ = set $plain $name $value -}}
  {{- end -}}
{{- end -}}
{{- range $name, $value := $fixed }}{{ $_ = set $plain $name $value }}{{ end -}}

{{- range $name, $value := $plain }}
{{- if hasKey $secrets $name }}{{ fail (printf "secretRefs may not set %s, which another value sets" $name) }}{{ end }}
- name: {{ $name }}
  {{- /* As JSON, 1000000 does not become 1e+06. Kubernetes reads $$ as $, and would replace $(NAME). */}}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }}
{{- end }}
{{- range $name, $reference := $secrets }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef: {{ toJson $reference }}
{{- end }}
{{- end }}

{{/* The only folders that a role's connections may reach. Takes the root and the role. */}}
{{- define "millrace.claims" -}}
{{- $ := first . -}}
{{- $loader := eq (last .) "loader" -}}
{{- with $.Values.loader.volume }}
{{- if and .enabled (or $loader .shared) }}
targets:
  claim: {{ .existingClaim | default (printf "%s-targets" (include "millrace.name" $)) | quote }}
  path: /data/targets
  readOnly: {{ not $loader }}
{{- end }}
{{- end }}
{{- if $.Values.sourceFiles.existingClaim }}
sources:
  claim: {{ quote $.Values.sourceFiles.existingClaim }}
  path: /data/sources
  readOnly: true
{{- end }}
{{- end }}
