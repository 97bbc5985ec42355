# Values for each setting in packaging/chart/rules.yaml. test-chart-rules.c has the daemons judge them, and
# tests/e2e/test_chart_rules.py the chart.
#
#   good      both take it
#   bad       both refuse it
#   useless   the daemon starts, but cannot do as asked, so the chart refuses it

- settings: [agent.BOOT_WAIT, agent.JOB_STAGE_TIMEOUT, coordinator.LEGACY_CLEANUP_DELAY]
  good: ["", "0", 0s, "+0", 1ns, 5µs, 5μs, 90m, 1h30m, 1.5h, .5h, 1.h, +1h, 2562047h]
  bad: [banana, "30", "00", 1d, 1H, "1h ", 1h30, -1h, h, .h, 1.2.3s, 1e3s, 2562048h, 1281024h1281024h]
- settings: [agent.SILENCE_TIMEOUT, coordinator.LEASE_DURATION, coordinator.OFFER_TIMEOUT, coordinator.READY_TIMEOUT]
  good: [1s, 1000ms, 0.5s500ms, 90m, 2562047h]
  bad: [banana, "0", 999ms, 0.9s, "60", 2562048h]
- settings: [agent.RETRY_DELAY]
  good: [10ms, 0.01s, 10000us, 1h]
  bad: [banana, "0", 9ms, 9999us]
- settings: [agent.TOKEN_LIFETIME]
  good: [10m, 600s, 8760h, 1193046h]
  bad: [banana, "0", 9m59s]
  useless: [1193047h]
- settings: [agent.JOB_BACKOFF_LIMIT]
  good: ["0", "3", "007", "1000000"]
  bad: [banana, "-1", "+1", "1.5", "1e3", 3k, "1000001", "99999999999999999999"]
- settings: [agent.IGNORE_INHIBITORS, agent.REAPPLY_ON_REBOOT, coordinator.PUBLISH_LEGACY_METRICS,
             coordinator.REAPPLY_ON_REBOOT]
  good: ["true", "false", "True", "FALSE"]
  bad: [banana, "yes", "1", truefalse]
- settings: [agent.UNINSTALL]
  good: ["true", "false", now, NOW]
  bad: [banana, "yes"]
- settings: [agent.LOG_LEVEL, coordinator.LOG_LEVEL]
  good: [error, warning, info, debug]
  bad: [banana, warn, INFO, "5"]
- settings: [agent.AGENT_LOG_ROOT, agent.COPY_DIR_ROOT]
  good: [/etc/skyhook, /etc/nodewright, /var/lib/skyhook/, /opt/a b, /opt/é]
  bad: [banana, ./here, ~/there, "/a\nb", "/a\tb", "/a\u202eb"]
- settings: [agent.IMAGE_CREDENTIAL_PROVIDER_BIN_DIR, agent.IMAGE_CREDENTIAL_PROVIDER_CONFIG, agent.SSL_CERT_DIR,
             agent.SSL_CERT_FILE]
  good: [/etc/pki/a b.pem]
  bad: ["/a\nb"]
  useless: [banana]
- settings: [agent.INSTALL_DIR]
  good: [/opt, /home/kubernetes/bin, /a_b/c-d.e]
  bad: [banana, /opt/a b, /opt/%i, /opt/é]
- settings: [agent.API_SERVER]
  good: ["https://api.example", "https://10.0.0.1:6443", "https://[fd00::1]:443/", "https://rancher.example/k8s/clusters/c-1"]
  bad: [banana, "http://api.example", "https://", "https://a b", "https://user@api.example", "https://a/\""]
  useless: ["https://api.example:banana", "https://api.example:65536", "https://:6443"]
- settings: [agent.HTTPS_PROXY, agent.HTTP_PROXY, agent.http_proxy, agent.https_proxy]
  good: ["http://proxy.example:3128", "proxy.example:3128", "HTTP://a:b%40c@10.0.0.1:80/", "socks5h://[fd00::1]:1080"]
  bad: ["http://a\nb"]
  useless: ["http://proxy.example:banana", "htp://proxy.example", "http://a b"]
- settings: [agent.NO_PROXY, agent.no_proxy]
  good: ["*", "10.0.0.0/8, .example,*.example,host:443,fd00::/8"]
  bad: ["a\nb"]
- settings: [coordinator.IMAGE_PULL_SECRET]
  good: [pull, ghcr.io-2]
  bad: []
  useless: [Pull, other/pull, "a,b", pull-]
- settings: [agent.RUNTIME_UNITS]
  good: [docker.service, "a@b.service, var-lib\\x2dc.mount  d.target,",
         a.mount b.mount c.mount d.mount e.mount f.mount g.mount h.mount i.mount j.mount k.mount l.mount m.mount n.mount
         o.mount p.mount]
  bad: [banana, docker.socket, .service, "*.service", a.service;b.service, a.service b,
        a.mount b.mount c.mount d.mount e.mount f.mount g.mount h.mount i.mount j.mount k.mount l.mount m.mount n.mount
        o.mount p.mount q.mount]
- settings: [coordinator.METRICS_PORT, coordinator.PLAIN_METRICS_PORT, coordinator.PROBE_PORT]
  good: ["0", ":1", ":65535", "localhost:80", "0.0.0.0:8443", "255.1.10.199:80", "[::]:80", "[fd00::1]:80",
         "[1:2:3:4:5:6:7:8]:80", "[::ffff:10.0.0.1]:80"]
  bad: [banana, "8443", ":0", ":65536", ":http", "host:80", "1.2.3:80", "256.0.0.1:80", "01.2.3.4:80", "[1:2]:80",
        "[1::2::3]:80", "[]:80", "::1:80"]
- settings: [coordinator.RUNTIME_REQUIRED_TAINT]
  good: ["nodewright.nvidia.com=runtime-required:NoSchedule", "a:NoExecute", "a=:PreferNoSchedule",
         "example.com/A_b.c=D-e:NoSchedule",
         "example.com/a2345678901234567890123456789012345678901234567890123:NoSchedule",
         "a=b23456789012345678901234567890123456789012345678901234567890123:NoSchedule"]
  bad: [banana, a=b, "a:noschedule", ":NoSchedule", "=b:NoSchedule", "a/b/c:NoSchedule", "/a:NoSchedule", "a/:NoSchedule",
        "a-:NoSchedule", "a/-b:NoSchedule", "a=-b:NoSchedule", "a=b/c:NoSchedule", "a=b=c:NoSchedule", "a b:NoSchedule",
        "a:b:NoSchedule", "a23456789012345678901234567890123456789012345678901234:NoSchedule",
        "a=b234567890123456789012345678901234567890123456789012345678901234:NoSchedule",
        "Example.com/a:NoSchedule", "a_b/c:NoSchedule", "a..b/c:NoSchedule", "a-.b/c:NoSchedule"]
