{{- if .Values.packagePolicy.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodewright-package-policy
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [nodewright.nvidia.com], apiVersions: ["*"], resources: [nodewrights], operations: [CREATE]}
  matchConditions:
  - {name: not-the-operator, expression: "request.userInfo.username != 'previous.example'"}
  variables:
  - {name: changes, expression: "[object]"}
  - {name: denied, expression: variables.changes}
  - {name: verdict, expression: size(variables.denied) == 0}
  validations:
  - expression: variables.verdict
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodewright-package-policy
spec:
  policyName: nodewright-package-policy
  validationActions: [Deny]
{{- end }}
