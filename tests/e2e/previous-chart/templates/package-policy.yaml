{{- if .Values.packagePolicy.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodewright-package-policy
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [nodewright.nvidia.com], apiVersions: ["*"], resources: [nodewrights], operations: [CREATE]}
  validations:
  - expression: "false"
{{- end }}
