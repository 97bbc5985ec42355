{{- /*
An upgrade deletes the webhooks that NVIDIA's chart rendered. Its early operators made their own,
which Helm does not know of, and which would refuse every write once nothing answers them. Helm
deletes whatever has a hook's name before it creates the hook, and then the hook itself.
*/}}
{{- range $type := list "Validating" "Mutating" }}
{{- $kind := printf "%sWebhookConfiguration" $type }}
{{- $name := printf "skyhook-operator-%s-webhook" (lower $type) }}
{{- if and $.Release.IsUpgrade (lookup "admissionregistration.k8s.io/v1" $kind "" $name) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- end }}
