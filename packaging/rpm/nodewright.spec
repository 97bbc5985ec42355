# `make rpm` builds the programs, and defines package_version, package_release and staged.

# They are stripped already, with the target's own tools.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none

Name:     nodewright
Version:  %{package_version}
Release:  %{package_release}%{?dist}
Summary:  Package manager for Kubernetes nodes
License:  Apache-2.0
Requires: ca-certificates
Recommends: tzdata
Requires: (dbus or dbus-1)
Requires: systemd
Requires(preun): systemd
Requires(postun): systemd

%description
The NodeWright agent installs packages on the host that it runs on, draining
and rebooting the host as they require. This build uses the host's own
libraries. The kubectl plugin is included.

%install
cp -a '%{staged}/.' '%{buildroot}'

%files
%dir /usr/share/licenses/nodewright
%license /usr/share/licenses/nodewright/LICENSE
/usr/bin/*
/usr/lib/systemd/catalog/*
/usr/lib/systemd/system/*
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/man/man*/*
/usr/share/zsh/site-functions/*

# A first install enables nothing: the agent cannot run before it has its settings and credentials.
%posttrans
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    journalctl --update-catalog || :
    systemctl try-restart nodewright-agent.service || :
fi

%preun
if [ "$1" = 0 ]; then
    if [ -d /run/systemd/system ]; then
        systemctl stop nodewright-agent.service || :
    fi
    systemctl --quiet disable nodewright-agent.service || :
fi

# The record stays: without it, a later agent would run every package again.
%postun
if [ "$1" = 0 ]; then
    rm -f /var/lib/nodewright/token
    if [ -d /run/systemd/system ]; then
        systemctl daemon-reload || :
        journalctl --update-catalog || :
    fi
fi
