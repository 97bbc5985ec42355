/* Shorthand for the specs that tests of the agent's core grant. */
#pragma once

#define PACKAGE_AT(name, version, more) \
    "'" name "':{'image':'example/" name "','version':'" version "'" more "}"
#define PACKAGE(name, more) PACKAGE_AT(name, "1.0.0", more)
#define SPEC_WITH(packages, more) "{'packages':{" packages "}" more "}"
#define SPEC(packages) SPEC_WITH(packages, "")

#define REBOOT ",'interrupt':{'type':'reboot'}"
#define SERVICES(list) ",'interrupt':{'type':'service','services':[" list "]}"
#define CONFIG(value) ",'configMap':{'grub.conf':'" value "'}"
#define ON_CHANGE(interrupt) ",'configInterrupts':{'*.conf':" interrupt "}"
#define ON_CHANGE_REBOOT ON_CHANGE("{'type':'reboot'}")
#define AFTER(name) ",'dependsOn':{'" name "':'1.0.0'}"
#define REMOVABLE ",'uninstall':{'enabled':true}"
#define REMOVED ",'uninstall':{'enabled':true,'apply':true}"
#define ENV(value) ",'env':[{'name':'X','value':'" value "'}]"
#define VERIFY(fields) ",'verify':{" fields "}"
#define REAPPLY_ON(changes) ",'reapplyOn':[" changes "]"
