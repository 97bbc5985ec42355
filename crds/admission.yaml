# Admission for both API groups: the rules that relate one field to another.
#
# They are policies rather than rules in the CRDs because a CRD's rules must fit a static cost
# estimate, which would take limits on the number and size of packages. A rule is a variable that
# lists what is wrong, so one refusal names every fault. Only a changed spec is checked: a stored
# object that breaks a rule can still be paused, relabelled and deleted.
#
# The expressions keep to the CEL that Kubernetes 1.31 accepts.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodewright-spec
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [nodewright.nvidia.com, skyhook.nvidia.com]
      apiVersions: [v1alpha1]
      resources: [nodewrights, skyhooks]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: spec-changed
    expression: oldObject == null || object.spec != oldObject.spec
  variables:
  - name: spec
    expression: dyn(object.spec)
  - name: packages
    expression: variables.spec.?packages.orValue({})
  - name: durationPattern
    expression: >-
      r'^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$'
  - name: versionPattern
    expression: >-
      r'^v?N(\.N(\.N(-I(\.I)*)?(\+[-0-9A-Za-z]+(\.[-0-9A-Za-z]+)*)?)?)?$'
      .replace('I', '(N|[0-9]*[-A-Za-z][-0-9A-Za-z]*)').replace('N', '(0|[1-9][0-9]*)')

  - name: budgetFields
    expression: >-
      ['count', 'percent'].filter(field, type(variables.spec.?interruptionBudget[field].orValue(dyn(null))) == int)
  - name: budget
    expression: >-
      (size(variables.budgetFields) == 2
        ? ['spec.interruptionBudget: count and percent are both set; remove one'] : []) +
      (size(variables.budgetFields) > 0 && variables.spec.?deploymentPolicy.orValue('') != ''
        ? ['spec.interruptionBudget: cannot be combined with spec.deploymentPolicy; remove one'] : [])

  - name: drainDurations
    expression: >-
      ['timeout', 'gracePeriod'].map(field,
        [variables.spec.?drainConfig[field].orValue(dyn(null))].exists(value,
          value != null && (!value.matches(variables.durationPattern) || value.matches('^-.*[1-9]'))),
        'spec.drainConfig.' + field + ': must be a duration that is not negative, such as 30s, 1h30m or 0')
  - name: stageTimeouts
    expression: >-
      variables.packages.map(name,
        variables.packages[name].?stageTimeout.optMap(value,
          !value.matches(variables.durationPattern) || value.matches('^-.*[1-9]')).orValue(false),
        'spec.packages.' + name + '.stageTimeout: must be a duration that is not negative, such as 30s, 1h30m or 0')
  - name: gracefulShutdowns
    expression: >-
      variables.packages.map(name,
        !variables.packages[name].?gracefulShutdown.orValue('0').matches(variables.durationPattern),
        'spec.packages.' + name + '.gracefulShutdown: must be a duration, such as 30s, 1h30m or 0')
  # A whole second, minute or hour is long enough. It is not converted, since that may overflow.
  - name: intervals
    expression: >-
      variables.packages.map(name,
        variables.packages[name].?verify.interval.optMap(value,
          !value.matches(variables.durationPattern) || value.matches('^-.*[1-9]') ||
          !value.matches('(^|[^.0-9])[1-9][0-9]*(h|s|m($|[^s]))') &&
            duration(value) > duration('0s') && duration(value) < duration('1s')).orValue(false),
        'spec.packages.' + name + '.verify.interval: must be a duration of at least 1s, such as 30m or 1h, ' +
        'or 0 for no regular checks')

  - name: keys
    expression: >-
      variables.packages.map(name, !name.matches('^[a-z][-a-z0-9]{0,41}[a-z]$'),
        'spec.packages.' + name + ': rename the package to 2 to 43 lower-case letters, digits and hyphens, ' +
        'with a letter first and last')
  - name: names
    expression: >-
      variables.packages.map(name, variables.packages[name].?name.orValue(name) != name,
        'spec.packages.' + name + '.name: differs from the key of the package; leave it out')
  - name: versions
    expression: >-
      variables.packages.map(name, !variables.packages[name].version.matches(variables.versionPattern),
        'spec.packages.' + name + '.version: must be a semantic version with no leading zeros, such as 1.2.3')

  # A colon before the last slash is a port. Manifests of the legacy group may carry a tag, which is dropped.
  - name: images
    expression: >-
      variables.packages.map(name, variables.packages[name].image.contains('@'),
        'spec.packages.' + name + '.image: has a digest; move it to containerSHA') +
      variables.packages.map(name,
        request.resource.resource != 'skyhooks' && variables.packages[name].image.matches('^[^@]*:[^/@]*$'),
        'spec.packages.' + name + '.image: has a tag; remove it, since version is the tag')

  # A glob becomes a regular expression piece by piece: a wildcard, a class, an escape, or plain text.
  - name: configInterrupts
    expression: >-
      variables.packages.map(name, has(variables.packages[name].configInterrupts),
        [variables.packages[name].?configMap.orValue({})].map(files,
          variables.packages[name].configInterrupts.map(glob,
            !(glob in files) && !(glob.contains('*') &&
              ['^' + glob.findAll(r'\[(\\.|[^]\\])+\]|\\.|[^*?[\\]+|.').map(piece,
                piece == '*' ? '.*' :
                piece == '?' ? '.' :
                piece.matches(r'^\[.') ? piece :
                r'\Q' + piece.substring(piece.matches(r'^\\.') ? 1 : 0) + r'\E').join() + '$'
              ].exists(pattern, files.exists(key, key.matches(pattern)))),
            'spec.packages.' + name + '.configInterrupts.' + glob + ': matches no key of configMap; ' +
            'use a key, or a pattern with * that matches one').join('. '))[0])

  - name: resources
    expression: >-
      variables.packages.map(name, has(variables.packages[name].resources),
        [['cpuRequest', 'cpuLimit', 'memoryRequest', 'memoryLimit'].map(field,
          string(variables.packages[name].resources[?field].orValue(dyn(0))))].map(values,
          !values.all(value, isQuantity(value) && !quantity(value).isLessThan(quantity('0')))
            ? 'spec.packages.' + name + '.resources: values must be positive quantities, such as 500m or 1Gi' :
          !(size(values.filter(value, quantity(value).isGreaterThan(quantity('0')))) in [0, 4])
            ? 'spec.packages.' + name + '.resources: set all of cpuRequest, cpuLimit, memoryRequest and ' +
              'memoryLimit above 0, or none' :
          quantity(values[1]).isLessThan(quantity(values[0]))
            ? 'spec.packages.' + name + '.resources.cpuLimit: must be at least cpuRequest' :
          quantity(values[3]).isLessThan(quantity(values[2]))
            ? 'spec.packages.' + name + '.resources.memoryLimit: must be at least memoryRequest' : '')[0])

  - name: uninstalls
    expression: >-
      variables.packages.map(name,
        variables.packages[name].?uninstall.apply.orValue(false) && !variables.packages[name].uninstall.enabled,
        'spec.packages.' + name + '.uninstall.apply: needs uninstall.enabled; set that too, or remove apply')

  # A cycle of three or more packages is left to the coordinator.
  - name: dependencies
    expression: >-
      variables.packages.map(name, has(variables.packages[name].dependsOn),
        variables.packages[name].dependsOn.map(other,
          !(other in variables.packages)
            ? 'spec.packages.' + name + '.dependsOn.' + other + ': is not a package of this resource; ' +
              'add the package or remove the entry' :
          variables.packages[other].version != variables.packages[name].dependsOn[other]
            ? 'spec.packages.' + name + '.dependsOn.' + other + ': must be "' +
              variables.packages[other].version + '", the version of that package' :
          name in variables.packages[other].?dependsOn.orValue({})
            ? 'spec.packages.' + name + '.dependsOn.' + other + ': forms a cycle; remove an entry of it' : ''
        ).filter(fault, fault != '').join('. '))

  # The guards of an update cover the packages that had uninstall.enabled before it. A status that the
  # previous operator wrote has no installedPackages yet.
  - name: old
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).spec.?packages.orValue({})"
  - name: removed
    expression: >-
      variables.old.filter(name,
        variables.old[name].?uninstall.enabled.orValue(false) && !(name in variables.packages))
  # Each version becomes a string that sorts as the version does: a number is preceded by its length,
  # which sorts before the "2" of a word, which sorts before the "3" that stands for no pre-release.
  - name: lowered
    expression: >-
      variables.old.filter(name,
        variables.old[name].?uninstall.enabled.orValue(false) && name in variables.packages &&
        variables.old[name].version != variables.packages[name].version &&
        [[variables.old[name].version, variables.packages[name].version].map(version,
          version.matches(variables.versionPattern),
          ([0, 1, 2].map(i, (version.find('[0-9.]+') + '.0.0').split('.')[i]) +
           (version.split('+')[0].find('-.*') + ' ').substring(1).trim().split('.')).map(part,
            part == '' ? '3' : part.matches('^[0-9]+$') ? string(1000 + size(part)) + part : '2' + part).join(' '))
        ].exists(keys, size(keys) == 2 && keys[1] < keys[0]))
  - name: installed
    expression: >-
      (variables.removed + variables.lowered).filter(name,
        [name + '|' + variables.old[name].version].exists(entry,
          dyn(oldObject).?status.installedPackages.hasValue()
            ? entry in dyn(oldObject).status.installedPackages
            : dyn(oldObject).?status.nodeState.orValue({}).exists(node,
                entry in dyn(oldObject).status.nodeState[node])))
  - name: removals
    expression: >-
      variables.removed.map(name, name in variables.installed,
        'spec.packages.' + name + ': is still on some nodes; set uninstall.apply, wait until it is ' +
        'uninstalled, then remove it')
  - name: downgrades
    expression: >-
      variables.lowered.map(name, !variables.old[name].uninstall.apply || name in variables.installed,
        'spec.packages.' + name + '.version: cannot be lowered from ' + variables.old[name].version +
        ' yet; set uninstall.apply, wait until it is uninstalled, then lower it')

  - name: faults
    expression: >-
      (variables.budget + variables.drainDurations + variables.stageTimeouts + variables.gracefulShutdowns +
       variables.intervals + variables.keys + variables.names + variables.versions + variables.images +
       variables.configInterrupts + variables.resources + variables.uninstalls + variables.dependencies +
       variables.removals + variables.downgrades).filter(fault, fault != '')
  validations:
  # The API server drops a message that has a line break or more than 5 KiB.
  - expression: size(variables.faults) == 0
    messageExpression: variables.faults.join('. ').replace('\n', ' ').find('.{0,1000}')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodewright-spec
spec:
  policyName: nodewright-spec
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodewright-warnings
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
    - apiGroups: [nodewright.nvidia.com, skyhook.nvidia.com]
      apiVersions: [v1alpha1]
      resources: [nodewrights, skyhooks]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: spec-changed
    expression: oldObject == null || object.spec != oldObject.spec
  variables:
  - name: packages
    expression: dyn(object).spec.?packages.orValue({})
  - name: cancelled
    expression: >-
      variables.packages.filter(name,
        oldObject != null && dyn(oldObject).spec.?packages[name].uninstall.apply.orValue(false) &&
        !variables.packages[name].?uninstall.apply.orValue(false))
  - name: badFileNames
    expression: >-
      variables.packages.filter(name, !variables.packages[name].?configMap.orValue({}).all(key,
        key.matches('^[-._a-zA-Z0-9]+$') && !(key in ['.', '..'])))

  - name: old
    expression: "oldObject == null ? dyn({}) : dyn(oldObject).spec.?packages.orValue({})"
  # A status that the previous operator wrote has no installedPackages yet.
  - name: installed
    expression: >-
      variables.packages.filter(name, name in variables.old &&
        !variables.old[name].?uninstall.apply.orValue(false) &&
        !variables.packages[name].?uninstall.apply.orValue(false) &&
        dyn(oldObject).?status.installedPackages.optMap(entries,
          name + '|' + variables.old[name].version in entries).orValue(true))
  # For each field, the packages in which it changes. The tag in a Skyhook's image does not count.
  - name: edited
    expression: >-
      {'version': variables.installed.filter(name, variables.old[name].version != variables.packages[name].version),
       'env': variables.installed.filter(name,
         variables.old[name].?env.orValue([]) != variables.packages[name].?env.orValue([])),
       'image': variables.installed.filter(name,
         variables.old[name].image.find('^(.*/)?[^:]*') != variables.packages[name].image.find('^(.*/)?[^:]*')),
       'containerSHA': variables.installed.filter(name,
         variables.old[name].?containerSHA.orValue('') != variables.packages[name].?containerSHA.orValue('')),
       'configMap': variables.installed.filter(name,
         variables.old[name].?configMap.orValue({}) != variables.packages[name].?configMap.orValue({})),
       'configMap.apply.sh': variables.installed.filter(name,
         variables.old[name].?configMap['apply.sh'].orValue('') !=
           variables.packages[name].?configMap['apply.sh'].orValue(''))}
  - name: changeOf
    expression: >-
      {'version': 'Version', 'env': 'Env', 'image': 'Image', 'containerSHA': 'Image', 'configMap': 'ConfigMap',
       'configMap.apply.sh': 'ConfigMap'}
  # One edit that reapplyOn lists brings all the others to the hosts.
  - name: reapplied
    expression: >-
      variables.installed.filter(name, has(variables.packages[name].reapplyOn) &&
        variables.changeOf.exists(field,
          variables.changeOf[field] in variables.packages[name].reapplyOn && name in variables.edited[field]))
  # The stage `upgrade` gets the new env and image, but does not run apply.sh.
  - name: ineffective
    expression: >-
      ['env', 'image', 'containerSHA', 'configMap.apply.sh'].map(field,
        [variables.edited[field].map(name,
          !(name in variables.reapplied) && (field == 'configMap.apply.sh' || !(name in variables.edited.version)),
          'spec.packages.' + name + '.' + field)].map(paths, size(paths) == 0 ? '' :
            paths.join(', ').find('^[^,]*(,[^,]*){0,4}') +
            (size(paths) > 5 ? ' and ' + string(size(paths) - 5) + ' more' : '') +
            ': this edit does not run apply again on nodes that have the package; add ' + variables.changeOf[field] +
            ' to its reapplyOn, or run: kubectl nodewright reapply ' + object.metadata.name)[0]
      ).filter(warning, warning != '')
  validations:
  - expression: size(variables.ineffective) == 0
    messageExpression: variables.ineffective.join('. ')
  - expression: size(variables.cancelled) == 0
    messageExpression: >-
      variables.cancelled.map(name, 'spec.packages.' + name + '.uninstall.apply').join(', ') +
      ': the uninstall is cancelled; nodes that have finished it will install the package again'
  - expression: size(variables.badFileNames) == 0
    messageExpression: >-
      variables.badFileNames.map(name, 'spec.packages.' + name + '.configMap').join(', ') +
      ': a key is not a usable file name, so the package cannot run; use only letters, digits, "-", "_" and "."'
  - expression: size(object.metadata.name) <= 50
    message: >-
      metadata.name: is too long for the labels and annotations that it becomes part of on each Node;
      use at most 50 characters
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodewright-warnings
spec:
  policyName: nodewright-warnings
  validationActions: [Warn]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodewright-selectors
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [nodewright.nvidia.com, skyhook.nvidia.com]
      apiVersions: [v1alpha1]
      resources: [nodewrights, skyhooks, deploymentpolicies, maintenancepolicies]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: spec-changed
    expression: oldObject == null || object.spec != oldObject.spec
  variables:
  - name: spec
    expression: dyn(object.spec)
  - name: selectors
    expression: >-
      ['nodeSelectors', 'podNonInterruptLabels'].map(field, field in variables.spec,
        {'path': dyn('spec.' + field), 'selector': variables.spec[field]}) +
      variables.spec.?compartments.orValue([]).map(compartment,
        {'path': dyn('spec.compartments[' + compartment.name + '].selector'), 'selector': compartment.selector}) +
      variables.spec.?limits.orValue([]).map(each, has(each.nodeSelector),
        {'path': dyn('spec.limits[' + each.name + '].nodeSelector'), 'selector': each.nodeSelector}) +
      variables.spec.?windows.orValue([]).map(each, has(each.nodeSelector),
        {'path': dyn('spec.windows[' + each.name + '].nodeSelector'), 'selector': each.nodeSelector}) +
      variables.spec.?freezes.orValue([]).map(each, has(each.nodeSelector),
        {'path': dyn('spec.freezes[' + each.name + '].nodeSelector'), 'selector': each.nodeSelector}) +
      variables.spec.?health.?pods.orValue([]).map(each,
        {'path': dyn('spec.health.pods.selector'), 'selector': each.selector}) +
      variables.spec.?health.?pods.orValue([]).map(each, has(each.nodeSelector),
        {'path': dyn('spec.health.pods.nodeSelector'), 'selector': each.nodeSelector}) +
      variables.spec.?health.?conditions.orValue([]).map(each, has(each.nodeSelector),
        {'path': dyn('spec.health.conditions.nodeSelector'), 'selector': each.nodeSelector}) +
      variables.spec.?protectedPods.orValue([]).map(each, {'path': dyn('spec.protectedPods'), 'selector': each})
  # Each entry of matchLabels is checked as the expression "key In (value)".
  - name: faults
    expression: >-
      variables.selectors.map(each,
        (each.selector.?matchLabels.orValue({}).map(key,
          dyn({'key': dyn(key), 'operator': dyn('In'), 'values': dyn([each.selector.matchLabels[key]])})) +
         each.selector.?matchExpressions.orValue([])).map(test,
          !test.key.matches(r'^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?' +
                            '[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?$') || test.key.indexOf('/') > 253
            ? each.path + ': "' + test.key + '" is not a label key; use an optional DNS name and "/", then up ' +
              'to 63 letters, digits, "-", "_" and ".", with a letter or digit first and last' :
          !(test.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist'])
            ? each.path + ': the operator for "' + test.key + '" must be In, NotIn, Exists or DoesNotExist' :
          test.operator in ['In', 'NotIn'] && size(test.?values.orValue([])) == 0
            ? each.path + ': ' + test.operator + ' for "' + test.key + '" needs values; add at least one' :
          test.operator in ['Exists', 'DoesNotExist'] && size(test.?values.orValue([])) > 0
            ? each.path + ': ' + test.operator + ' for "' + test.key + '" takes no values; remove them' :
          !test.?values.orValue([]).all(value, value.matches('^([A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?)?$'))
            ? each.path + ': a value for "' + test.key + '" is not a label value; use up to 63 letters, ' +
              'digits, "-", "_" and ".", with a letter or digit first and last' : ''
        ).filter(fault, fault != '').join('. ')).filter(fault, fault != '')
  validations:
  - expression: size(variables.faults) == 0
    messageExpression: variables.faults.join('. ').replace('\n', ' ').find('.{0,1000}')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodewright-selectors
spec:
  policyName: nodewright-selectors
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodewright-compartments
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [nodewright.nvidia.com, skyhook.nvidia.com]
      apiVersions: [v1alpha1]
      resources: [deploymentpolicies]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: spec-changed
    expression: oldObject == null || object.spec != oldObject.spec
  variables:
  - name: named
    expression: dyn(object).spec.?compartments.orValue([])
  - name: all
    expression: >-
      [{'path': dyn('spec.default'), 'compartment': dyn(object).spec.default}] +
      variables.named.map(each, {'path': dyn('spec.compartments[' + each.name + ']'), 'compartment': each})
  - name: names
    expression: variables.named.map(each, each.name)
  - name: selectors
    expression: variables.named.map(each, each.selector)
  - name: ordered
    expression: >-
      variables.all.map(each, has(each.compartment.after), {'path': each.path,
        'name': each.compartment.?name.orValue('__default__'), 'after': each.compartment.after})
  # CEL has no recursion. Each round keeps the compartments that wait for one that is left. If the last round
  # removes none, they hold a cycle. The coordinator finds a cycle that hides beside a longer chain.
  - name: left
    expression: >-
      [variables.ordered.map(each, each.name)]
        .map(left, variables.ordered.map(each, each.after.exists(name, name in left), each.name))
        .map(left, variables.ordered.map(each, each.after.exists(name, name in left), each.name))
        .map(left, variables.ordered.map(each, each.after.exists(name, name in left), each.name))
        .map(left, variables.ordered.map(each, each.after.exists(name, name in left), each.name))
        .map(left, variables.ordered.map(each, each.after.exists(name, name in left), each.name))
        .map(left, variables.ordered.map(each, each.after.exists(name, name in left), each.name))
        [0]
  - name: cyclic
    expression: variables.ordered.filter(each, each.after.exists(name, name in variables.left))
  - name: faults
    expression: >-
      variables.all.map(each, size(each.compartment.budget) != 1,
        each.path + '.budget: set exactly one of count and percent') +
      variables.all.map(each, has(each.compartment.strategy) && size(each.compartment.strategy) != 1,
        each.path + '.strategy: set exactly one of fixed, linear and exponential, such as "fixed: {}"') +
      variables.names.map(name, name == '__default__',
        'spec.compartments[__default__].name: is reserved for spec.default; choose another') +
      variables.names.map(name, !variables.names.exists_one(other, other == name),
        'spec.compartments[' + name + '].name: is used twice; give each compartment its own') +
      variables.named.map(each, !variables.selectors.exists_one(other, other == each.selector),
        'spec.compartments[' + each.name + '].selector: equals that of another compartment; change or remove one') +
      variables.all.map(each, has(each.compartment.soak) &&
        !each.compartment.soak.matches(r'^[+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$'),
        each.path + '.soak: is not a duration; write it as 30m or 24h') +
      variables.ordered.map(each, size(each.after) > 100, each.path + '.after: has more than 100 names') +
      variables.ordered.map(each, each.after.exists(name, name != '__default__' && !(name in variables.names)),
        each.path + '.after: names a compartment that does not exist; spec.default is called __default__') +
      variables.ordered.map(each, each.name in each.after,
        each.path + '.after: names the compartment itself; remove that') +
      variables.cyclic.map(each, size(variables.cyclic) == size(variables.left) && !(each.name in each.after),
        each.path + '.after: leads into a cycle, so the compartment could never start')
  validations:
  - expression: size(variables.faults) == 0
    messageExpression: variables.faults.join('. ').replace('\n', ' ').find('.{0,1000}')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodewright-compartments
spec:
  policyName: nodewright-compartments
  validationActions: [Deny]
---
# Keeps a DeploymentPolicy that is in use. The binding evaluates this once for each NodeWright. One
# that is being deleted needs its policy only for uninstalls.
#
# The API server can take half a minute to learn of a new paramKind. Failing closed would refuse every
# deletion until then, whereas a resource that loses its policy only waits, and says so.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodewright-policy-in-use
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: nodewright.nvidia.com/v1alpha1, kind: NodeWright}
  matchConstraints:
    resourceRules:
    - apiGroups: [nodewright.nvidia.com]
      apiVersions: [v1alpha1]
      resources: [deploymentpolicies]
      operations: [DELETE]
  validations:
  - expression: >-
      params.spec.?deploymentPolicy.orValue('') != oldObject.metadata.name ||
      has(dyn(params).metadata.deletionTimestamp) && !params.spec.?packages.orValue({}).exists(name,
        params.spec.packages[name].?uninstall.enabled.orValue(false))
    messageExpression: >-
      'NodeWright ' + params.metadata.name + ' names this policy in spec.deploymentPolicy; change or delete it first'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodewright-policy-in-use
spec:
  policyName: nodewright-policy-in-use
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
# The same for the legacy group.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nodewright-legacy-policy-in-use
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: skyhook.nvidia.com/v1alpha1, kind: Skyhook}
  matchConstraints:
    resourceRules:
    - apiGroups: [skyhook.nvidia.com]
      apiVersions: [v1alpha1]
      resources: [deploymentpolicies]
      operations: [DELETE]
  validations:
  - expression: >-
      params.spec.?deploymentPolicy.orValue('') != oldObject.metadata.name ||
      has(dyn(params).metadata.deletionTimestamp) && !params.spec.?packages.orValue({}).exists(name,
        params.spec.packages[name].?uninstall.enabled.orValue(false))
    messageExpression: >-
      'Skyhook ' + params.metadata.name + ' names this policy in spec.deploymentPolicy; change or delete it first'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nodewright-legacy-policy-in-use
spec:
  policyName: nodewright-legacy-policy-in-use
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
