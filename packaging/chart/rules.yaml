# The settings that each daemon reads, and what the chart accepts for them. This file holds no values.
#
# A setting has a `format`, and may have:
#   env          its key under controllerManager.manager.env
#   least, most  its bounds, if it is a number or a duration
#
# A new setting needs a row here, and samples in tests/unit/chart/samples.yaml.

agent:
  AGENT_LOG_ROOT: {format: path, env: agentLogRoot}
  API_SERVER: {format: server}
  BOOT_WAIT: {format: duration}
  COPY_DIR_ROOT: {format: path, env: copyDirRoot}
  HTTPS_PROXY: {format: proxy}
  HTTP_PROXY: {format: proxy}
  IGNORE_INHIBITORS: {format: boolean}
  IMAGE_CREDENTIAL_PROVIDER_BIN_DIR: {format: path}
  IMAGE_CREDENTIAL_PROVIDER_CONFIG: {format: path}
  INSTALL_DIR: {format: plainPath}
  JOB_BACKOFF_LIMIT: {format: number, most: "1000000", env: jobBackoffLimit}
  JOB_STAGE_TIMEOUT: {format: duration, env: jobStageTimeout}
  LOG_LEVEL: {format: logLevel, env: logLevel}
  NO_PROXY: {format: line}
  REAPPLY_ON_REBOOT: {format: boolean, env: reapplyOnReboot}
  RETRY_DELAY: {format: duration, least: 10ms}
  RUNTIME_UNITS: {format: units}
  SILENCE_TIMEOUT: {format: duration, least: 1s}
  SSL_CERT_DIR: {format: path}
  SSL_CERT_FILE: {format: path}
  TOKEN_LIFETIME: {format: duration, least: 10m, most: 1193046h} # The API server takes up to 2^32 seconds.
  UNINSTALL: {format: uninstall}
  http_proxy: {format: proxy}
  https_proxy: {format: proxy}
  no_proxy: {format: line}

coordinator:
  IMAGE_PULL_SECRET: {format: name}
  LEASE_DURATION: {format: duration, least: 1s}
  LEGACY_CLEANUP_DELAY: {format: duration, env: legacyCleanupDelay}
  LOG_LEVEL: {format: logLevel, env: logLevel}
  METRICS_PORT: {format: address, env: metricsPort}
  OFFER_TIMEOUT: {format: duration, least: 1s}
  PLAIN_METRICS_PORT: {format: address, env: plainMetricsPort}
  PROBE_PORT: {format: address, env: probePort}
  PUBLISH_LEGACY_METRICS: {format: boolean, env: publishLegacyMetrics}
  READY_TIMEOUT: {format: duration, least: 1s}
  REAPPLY_ON_REBOOT: {format: boolean, env: reapplyOnReboot}
  RUNTIME_REQUIRED_TAINT: {format: taint, env: runtimeRequiredTaint}

# A format is a list of tests. The first that a value fails is reported as "must" and its text. `match` is a regular
# expression for the whole value, in which <name> stands for one of the parts below.
formats:
  address:
  - {match: '0|(localhost|<ipv4>|\[<ipv6>\])?:[0-9]+', must: 'be :PORT, IP:PORT, [IPv6]:PORT, or 0 for none'}
  - {match: '0|.*:<port>', must: have a port from 1 to 65535}
  boolean:
  - {match: '(?i)true|false', must: be true or false}
  duration:
  - {match: '\+?(0|(<decimal>(ns|us|µs|μs|ms|s|m|h))+)', must: 'be a duration, such as 90s or 1h30m'}
  labelKey:
  - {match: '([^/]{1,253}/)?[^/]{1,63}', must: 'have 1 to 63 characters, after any prefix of up to 253 and "/"'}
  - {match: '(<domain>/)?[^/]*', must: have a DNS name in lower case as its prefix}
  - {match: '(.*/)?<word>', must: 'be letters and digits, with "-", "_" or "." only between them'}
  labelValue:
  - {match: '.{0,63}', must: have at most 63 characters}
  - {match: '(<word>)?', must: 'be letters and digits, with "-", "_" or "." only between them'}
  line:
  - {match: <printable>*, must: be one line of printable text}
  logLevel:
  - {match: error|warning|info|debug, must: 'be error, warning, info or debug'}
  name:
  - {match: <domain>, must: 'be lower-case letters and digits, with "-" or "." only between them'}
  - {match: '.{1,253}', must: have at most 253 characters}
  number:
  - {match: '[0-9]+', must: 'be a whole number, 0 or more'}
  path:
  - {match: /<printable>*, must: be an absolute path}
  plainPath:
  - {match: '/[-./\w]*', must: 'be an absolute path of letters, digits and "._-"'}
  portName:
  - {match: '[a-z0-9]+(-[a-z0-9]+)*', must: 'be lower-case letters and digits, with a single "-" only between them'}
  - {match: '.*[a-z].*', must: 'have a letter, or be a number without quotes'}
  - {match: '.{1,15}', must: have at most 15 characters}
  proxy:
  - match: '((?i:https?|socks4a?|socks5h?)://)?([^\s/@]*@)?<host>(:<port>)?/?'
    must: be like http://host:port
  publicKey:
  - match: '(?s).*-----BEGIN (RSA )?PUBLIC KEY-----.*'
    must: 'be the text of a public key in PEM; to give a file such as cosign.pub, use --set-file'
  - match: '(?s).*KEY-----[ \t\r]*\n([A-Za-z0-9+/=]+[ \t\r]*\n)+-----END (RSA )?PUBLIC KEY-----[ \t\r]*(\n.*)?'
    must: 'keep the lines of its file, with no indent; in YAML, write it after "|"'
  quantity:
  - {match: '\+?<decimal>([numkMGTPE]|[KMGTPE]i|[eE][-+]?[0-9]+)?', must: 'be a quantity, such as 50m or 64Mi'}
  repository:
  - {match: '\*|[^*]*', must: 'have no wildcard: it covers all that is below it, and "*" alone covers everything'}
  - {match: '\*|(localhost|[^/]*[.:][^/]*)(/[^/].*)?', must: 'start with the host of a registry, as docker.io/acme does'}
  - {match: '[^/]*(/[^:@]*)?', must: have no tag and no digest}
  - match: '\*|((?i:<domain>)|\[[0-9A-Fa-f:]+\])(:<port>)?(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)*'
    must: 'be like registry.example:5000/acme/tools, with the path in lower case'
  - {match: '.{1,506}', must: have at most 506 characters}
  server:
  - {match: 'https://<host>(:<port>)?(/[-./:\w]*)?', must: be like https://host:port}
  shortName:
  - {match: <label>, must: 'be lower-case letters and digits, with "-" only between them'}
  - {match: '.{1,63}', must: have at most 63 characters}
  taint:
  - {match: '[^:]*:(NoSchedule|PreferNoSchedule|NoExecute)', must: 'end in :NoSchedule, :PreferNoSchedule or :NoExecute'}
  - {match: '(<domain>/)?[^/=]*([=:].*)', must: "have a DNS name in lower case as its key's prefix"}
  - match: '([^/=]{1,253}/)?[^/=]{1,53}(=.*)?:\w+'
    must: 'have a key of 1 to 53 characters, after any prefix of up to 253 and "/"'
  - {match: '[^=]*(=.{0,63})?:\w+', must: have a value of at most 63 characters}
  - match: '(<domain>/)?<word>(=(<word>)?)?:\w+'
    must: 'have a key and a value of letters and digits, with "-", "_" or "." only between them'
  uninstall:
  - {match: '(?i)true|now|false', must: 'be true, now or false'}
  units:
  - match: '[ ,]*([-:@\\\w][-:.@\\\w]*\.(service|target|mount)([ ,]+|$))*'
    must: 'be whole names of services, targets or mounts, such as docker.service'
  - {match: '[ ,]*([^ ,]+([ ,]+|$)){0,16}', must: have at most 16 names}
  - {match: '[ ,]*([^ ,]{1,255}([ ,]+|$))*', must: have names of at most 255 characters}

# A part may use only those that are above it.
parts:
- {name: printable, match: '[^\p{Cc}\p{Cf}\p{Zl}\p{Zp}]'}
- {name: decimal, match: '[0-9]+\.?[0-9]*|\.[0-9]+'}
- {name: word, match: '[A-Za-z0-9]([-.\w]*[A-Za-z0-9])?'}
- {name: label, match: '[a-z0-9]([-a-z0-9]*[a-z0-9])?'}
- {name: domain, match: '<label>(\.<label>)*'}
- {name: port, match: '[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]'}
- {name: byte, match: '[1-9]?[0-9]|1[0-9]{2}|2[0-4][0-9]|25[0-5]'}
- {name: ipv4, match: '<byte>(\.<byte>){3}'}
- {name: group, match: '[0-9A-Fa-f]{1,4}'}
- {name: ipv6, match: '(<group>:){7}<group>|(<group>(:<group>){0,6})?::((<group>:){0,6}(<group>|<ipv4>))?'}
- {name: host, match: '[-.\w]+|\[<ipv6>\]'}
