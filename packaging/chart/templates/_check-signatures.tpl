{{/*
The checks of `signatures`, after those in coordinator/signature-rules.c. No message quotes a key, since it
may be a private one, and Helm's errors end up in logs.
*/}}

{{/* What a key must be and is not, or nothing if it is good. Takes the rules and the text. */}}
{{- define "nodewright.unmetByKey" -}}
{{- $unmet := include "nodewright.unmet" (dict "rules" .rules "rule" (dict "format" "publicKey") "text" .text) }}
{{- if contains "PRIVATE KEY-----" .text -}}
be a public key, such as cosign.pub, and this is a private one
{{- else if gt (len (splitList "-----BEGIN " .text)) 2 -}}
hold only one key; give each as an item of its own
{{- else if gt (len .text) 8192 -}}
have at most 8192 bytes
{{- else if $unmet }}
  {{- $unmet }}
{{- else }}
  {{- /* A key is one DER sequence, whose header has its length. That shows whether a part was lost. */}}
  {{- $der := regexReplaceAll `(?s).*-----BEGIN [A-Z ]+-----|-----END .*|\s` .text "" | b64dec }}
  {{- $size := len $der }}
  {{- $headers := printf "^(30%02x|3081%02x|3082%04x)" (sub $size 2) (sub $size 3) (sub $size 4) }}
  {{- if not (regexMatch $headers (printf "%x" $der)) -}}
be a whole key, and this one is cut short or damaged
  {{- /* The identifiers of ecPublicKey and rsaEncryption. */}}
  {{- else if not (regexMatch `^.{8,16}06(072a8648ce3d0201|092a864886f70d010101)` (printf "%x" $der)) -}}
be an ECDSA or an RSA key, since no other can be verified
  {{- end }}
{{- end }}
{{- end }}

{{/* A repository with its registry spelled in one way. */}}
{{- define "nodewright.plainRepository" -}}
{{- $host := regexFind "^[^/]*" . }}
{{- regexReplaceAll `^(index|registry-1)\.docker\.io$` (lower $host | trimSuffix ":443") "docker.io" }}
{{- trimPrefix $host . }}
{{- end }}

{{/* Takes the root context and the rules, and prints a line for each fault. */}}
{{- define "nodewright.checkSignatures" -}}
{{- $seen := dict }}
{{- range $index, $rule := .root.Values.signatures }}
  {{- $source := printf "signatures[%d]" $index }}
  {{- include "nodewright.check" (list $.rules "repository" (print $source ".repository") .repository) }}
  {{- $repository := include "nodewright.plainRepository" .repository }}
  {{- with get $seen $repository }}
{{ $source }} has the repository of {{ . }}; put their keys in one list
  {{- end }}
  {{- $_ := set $seen $repository $source }}
  {{- range $position, $key := $rule.keys }}
    {{- with include "nodewright.unmetByKey" (dict "rules" $.rules "text" $key) }}
{{ $source }}.keys[{{ $position }}] must {{ . }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Linux starts no program with a variable of more than 128 KiB, its name included. */}}
{{- $size := toJson .root.Values.signatures | len }}
{{- if gt $size 131000 }}
signatures has {{ $size }} bytes as JSON, but must have at most 131000 to fit in a variable
{{- end }}
{{- end }}
