#include "host/qos.h"

#include <linux/dcbnl.h>

#include "host/netlink.h"
#include "support/support.h"

namespace nfsordma::host {
namespace {

// No driver of the lab has DCB. This reply has the layout that the kernel's dcbnl_ieee_fill gives it.
TEST(Qos, IsReadFromADcbReply) {
  alignas(nlmsghdr) std::array<char, 1024> buffer{};
  nlmsghdr* reply = ::mnl_nlmsg_put_header(buffer.data());
  ::mnl_nlmsg_put_extra_header(reply, sizeof(dcbmsg));
  ::mnl_attr_put_strz(reply, DCB_ATTR_IFNAME, "eth1");
  nlattr* ieee = ::mnl_attr_nest_start(reply, DCB_ATTR_IEEE);
  const ieee_pfc pfc{.pfc_cap = 8, .pfc_en = 0x28};
  ::mnl_attr_put(reply, DCB_ATTR_IEEE_PFC, sizeof pfc, &pfc);
  nlattr* table = ::mnl_attr_nest_start(reply, DCB_ATTR_IEEE_APP_TABLE);
  const dcb_app app{.selector = IEEE_8021QAZ_APP_SEL_DSCP, .priority = 3, .protocol = 26};
  ::mnl_attr_put(reply, DCB_ATTR_IEEE_APP, sizeof app, &app);
  ::mnl_attr_put_u8(reply, DCB_ATTR_IEEE_APP, 5);
  ::mnl_attr_nest_end(reply, table);
  ::mnl_attr_nest_end(reply, ieee);

  Qos qos;
  add_dcb_reply(qos, reply);
  EXPECT_THAT(qos.pfc.value(), ElementsAre(3, 5));
  EXPECT_EQ(qos.rules.size(), 1U);
  EXPECT_EQ(qos.priority_of(106, 0), 3U);
}

TEST(Qos, OfAnInterfaceWithoutItIsAbsent) {
  const Qos qos = ask_for_qos("lo");
  EXPECT_FALSE(qos.pause || qos.pfc);
}

TEST(Qos, AVlanTagsEachToSByItsSocketPriority) {
  const std::string status = " EGRESS priority mappings: 2:3 4:5 6:7 ";
  EXPECT_THAT((std::array{tag_priority(status, 2), tag_priority(status, 106), tag_priority(status, 16),
                          tag_priority(status, 186)}),
              ElementsAre(0U, 3U, 7U, 5U));
}

}  // namespace
}  // namespace nfsordma::host
