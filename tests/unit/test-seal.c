#include <ifaddrs.h>
#include <net/if.h>

#include "tests/unit/test.h"

TEST(the_tests_have_only_loopback) {
    struct ifaddrs *addresses = NULL;

    ck_assert_int_eq(getifaddrs(&addresses), 0);
    for (const struct ifaddrs *address = addresses; address; address = address->ifa_next)
        ck_assert_msg((bool) (address->ifa_flags & IFF_UP) == (bool) (address->ifa_flags & IFF_LOOPBACK),
                      "%s shows that the tests run outside tests/sealed; use `make unit`", address->ifa_name);
    freeifaddrs(addresses);
}
