%YAML 1.1
---
base: &b {a: 0644, b: yes, c: ~, d: 1_000.5e+3, e: 0x1F, 7: !!str 1}
more:
  <<: [*b]
  list: [*b, "\u00e9\0", !!int "3", !!binary aGk=, -.inf]
  text: |
    line
---
- 'x'
