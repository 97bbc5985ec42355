{{- /*
Who may add, change and remove which packages: docs/package-policy.md. The expressions keep to the CEL
that Kubernetes 1.31 accepts.
*/}}
{{- $policy := .Values.packagePolicy | default dict }}
{{- if $policy.enabled }}
{{- /* Named as in NVIDIA's chart, so that an upgrade edits the objects and leaves no moment without them. */}}
{{- $prefix := coalesce .Values.fullnameOverride .Values.nameOverride "nodewright" | trunc 63 | trimSuffix "-" }}
{{- $name := printf "%s-package-policy" $prefix }}
{{- $rbacRules := list }}
{{- range $rule, $values := $policy.allow }}
  {{- if $values.rbac }}{{ $rbacRules = append $rbacRules $rule }}{{ end }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels: {{- include "nodewright.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [nodewright.nvidia.com, skyhook.nvidia.com]
      apiVersions: ["*"]
      resources: [nodewrights, skyhooks]
      operations: [CREATE, UPDATE, DELETE]
  # Nobody is exempt. The coordinator needs no exemption, since it never writes a spec.
  matchConditions:
  - name: spec-changed
    expression: request.operation != 'UPDATE' || object.spec != oldObject.spec
  variables:
  - name: denyEntries
    expression: {{ include "nodewright.policy.deny" ($policy.deny | default list) | quote }}
  - name: allowRules
    expression: {{ include "nodewright.policy.allow" ($policy.allow | default dict) | quote }}
  - name: requester
    expression: >-
      ['anyone', 'User ' + request.userInfo.username] +
      request.userInfo.?groups.orValue([]).map(group, 'Group ' + group)

  - name: specs
    expression: "[dyn(oldObject), dyn(object)].map(side, side == null ? dyn({}) : side.?spec.orValue({}))"
  - name: before
    expression: variables.specs[0].?packages.orValue({})
  - name: after
    expression: variables.specs[1].?packages.orValue({})
  - name: kept
    expression: variables.after.filter(name, name in variables.before)

  # The fields that differ: first those of the spec, then those of each package that is kept. A typed
  # client fills in zero values, so those count as absent, also one level into the four structures.
  - name: blanks
    expression: "[dyn(false), dyn(0), dyn(''), dyn([]), dyn({})]"
  - name: edits
    expression: >-
      ([{'name': dyn(''), 'sides': dyn(variables.specs)}] + variables.kept.map(name,
        {'name': dyn(name), 'sides': dyn([variables.before[name], variables.after[name]])})).map(each,
        {'name': each.name, 'fields': dyn(
          (each.sides[0].map(field, field) + each.sides[1].filter(field, !(field in each.sides[0]))).filter(field,
            field != 'packages' && [each.sides.map(side, side[?field].orValue(dyn({})))].exists(values,
              values[0] != values[1] && (
                field in ['nodeSelectors', 'podNonInterruptLabels', 'interrupt', 'uninstall']
                  ? values.exists(value, value.exists(key, !(value[key] in variables.blanks) &&
                      !values.all(other, key in other && other[key] == value[key])))
                  : values.exists(value, !(value in variables.blanks) && !(field == 'name' && value == each.name))))))})
  # The rest of the spec decides where and how fast every package goes.
  - name: rolloutEdited
    expression: size(variables.edits[0].fields) > 0
  - name: uninstalled
    expression: >-
      variables.edits.map(edit,
        !variables.rolloutEdited && edit.fields == ['uninstall'] &&
        ['enabled', 'apply'].all(flag, variables.after[edit.name].?uninstall[flag].orValue(false)),
        edit.name)
  - name: updated
    expression: >-
      variables.edits.map(edit,
        edit.name in variables.kept && (variables.rolloutEdited || size(edit.fields) > 0) &&
        !(edit.name in variables.uninstalled),
        edit.name)
  # To point a package at another image is to remove the one that it had.
  - name: removed
    expression: >-
      variables.before.filter(name, !(name in variables.after) || name in variables.uninstalled ||
        variables.before[name].image != variables.after[name].image)

  # Each change has the package's image, then any agentImageOverride, spelled out as a runtime would.
  - name: changes
    expression: >-
      (variables.after.map(name, !(name in variables.before), ['Add', string(name)]) +
       variables.updated.map(name, ['Update', string(name)]) +
       variables.removed.map(name, ['Remove', string(name)])).map(change,
        [change[0] == 'Remove' ? variables.before[change[1]] : variables.after[change[1]]].map(spec, {
          'operation': dyn(change[0]),
          'text': dyn(change[0] + ' ' + change[1] + '=' + spec.image + ':' + spec.version +
                      spec.?containerSHA.optMap(sha, '@' + sha).orValue('')),
          'malformed': dyn(spec.image.matches('@|:[^/]*$') || spec.?name.orValue(change[1]) != change[1]),
          'version': dyn(spec.version),
          'sha': dyn(spec.?containerSHA.orValue('')),
          'images': dyn(
            [['package', string(spec.image)], ['agent', string(spec.?agentImageOverride.orValue(''))]]
            .map(image, image[1] != '', image + [image[1].find('^(localhost|[^/]*[.:A-Z][^/]*)/')])
            .map(image, {'role': image[0], 'host': image[2].lowerAscii().replace(':443/', '/'),
                         'path': image[1].substring(size(image[2]))})
            .map(image, {'role': image.role, 'reference':
              image.host.matches(r'^((|index\.|registry-1\.)docker\.io/|registry\.hub\.docker\.com/|)$')
                ? 'docker.io/' + (image.path.contains('/') ? '' : 'library/') + image.path
                : image.host + image.path})
            .map(image, {'role': image.role, 'reference': image.reference,
                         'registry': image.reference.split('/')[0],
                         'repository': image.reference.split('@')[0].find('(?s)^.*/[^:]*')}))})[0])

  # A removal is never denied, so that what came before the policy can go.
  - name: denied
    expression: >-
      variables.changes.map(change, change.operation != 'Remove',
        change.malformed ? change.text + ' has a tag or digest in image, or a name that is not its key' :
        variables.denyEntries.exists(entry,
          change.images.exists(image, image.role in entry.roles &&
            entry.registries.exists(pattern, image.registry.matches(pattern)) &&
            entry.images.exists(pattern, image.repository.matches(pattern))) &&
          entry.versions.exists(pattern, change.version.matches(pattern)) &&
          entry.shas.exists(pattern, change.sha.matches(pattern)))
          ? change.text + ' matches a deny entry' : ''
      ).filter(fault, fault != '')

  # A rule guards the removal of every version of its images. What no rule guards, anyone may remove.
  - name: covered
    expression: >-
      variables.changes.map(change, size(variables.allowRules) > 0,
        {'change': dyn(change), 'rules': dyn(variables.allowRules.filter(rule,
          rule.registries.exists(pattern, change.images[0].registry.matches(pattern)) &&
          rule.images.exists(pattern, change.images[0].repository.matches(pattern))))}
      ).filter(each, each.change.operation != 'Remove' || size(each.rules) > 0)
  # The changes that no rule grants to the requester outright, each with the rules that RBAC could.
  - name: ungranted
    expression: >-
      variables.covered.map(each, {'text': each.change.text, 'rules': dyn(each.rules.filter(rule,
        each.change.operation in rule.operations && (each.change.operation == 'Remove' ||
          rule.versions.exists(pattern, each.change.version.matches(pattern)) &&
          rule.shas.exists(pattern, each.change.sha.matches(pattern)) &&
          each.change.images.all(image, image.role == 'package' ||
            rule.?agentImages.orValue([]).exists(pattern, image.reference.matches(pattern))))))})
      .map(each,
        !each.rules.exists(rule, rule.?grants.orValue([]).exists(grant, grant in variables.requester)),
        {'text': each.text, 'rbac': dyn(each.rules.map(rule, has(rule.rbac), rule.rbac[0]))})
  - name: faults
    expression: >-
      variables.denied +
      variables.ungranted.map(each, size(each.rbac) == 0, each.text + ' is granted by no allow rule')
  - name: upToRBAC
    expression: variables.ungranted.filter(each, size(each.rbac) > 0)
  {{- /* One expression can afford two checks. A variable has its own allowance, and is evaluated only if read. */}}
  {{- range $index, $rule := $rbacRules }}
  - name: mayUse{{ $index }}
    expression: >-
      authorizer.group('packagepolicy.nodewright.nvidia.com').resource('packagerules')
      .name({{ toJson $rule }}).check('use').allowed()
  {{- end }}

  # A message cannot ask the authorizer, hence two. One with a line break or over 5 KiB would be dropped.
  validations:
  - expression: size(variables.faults) == 0
    reason: Forbidden
    messageExpression: >-
      ('package(s) not permitted for ' + request.userInfo.username + ': ' +
       variables.faults.map(fault, string(fault)).join('; ')).replace('\n', ' ').find('.{0,1000}')
  {{- if $rbacRules }}
  - expression: >-
      variables.upToRBAC.all(each,
        {{- range $index, $rule := $rbacRules }}
        {{ if $index }}|| {{ end }}{{ toJson $rule }} in each.rbac && variables.mayUse{{ $index }}
        {{- end }})
    reason: Forbidden
    messageExpression: >-
      ('package(s) not permitted for ' + request.userInfo.username + ': ' +
       variables.upToRBAC.map(each, string(each.text) + ' needs the RBAC verb use on the packagerules ' +
         each.rbac.map(rule, string(rule)).join(' or ')).join('; ')).replace('\n', ' ').find('.{0,1000}')
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels: {{- include "nodewright.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [{{ $policy.mode | default "Deny" }}]
{{- end }}
