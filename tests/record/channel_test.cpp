#include "record/common/channel.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <optional>

namespace kprof::record {
namespace {

using namespace std::string_view_literals;

RC_GTEST_PROP(Channel, DeliversBytesInOrderAcrossTheWrap, (const std::vector<std::string>& messages)) {
  static Channel sender;
  static Channel receiver(sender.id());
  static const std::string lap(Channel::capacity - 100, '.');
  static std::size_t position = 0;
  // Each case starts 100 bytes before the end of the ring.
  const std::size_t skipped =
      (lap.size() + Channel::capacity - position % Channel::capacity) % Channel::capacity;
  RC_ASSERT(sender.try_write(0, std::string_view(std::string(skipped, '.'))));
  position += receiver.read().size();

  std::string sent;
  for (const std::string& message : messages) {
    RC_ASSERT(sender.try_write(0, "<"sv, std::string_view(message), ">"sv));
    sent += "<" + message + ">";
  }
  position += sent.size();
  RC_ASSERT(receiver.read() == sent);
}

TEST(Channel, RefusesWhatWouldUseTheReserve) {
  Channel channel;
  ASSERT_TRUE(channel.try_write(10, std::string_view(std::string(Channel::capacity - 10, '.'))));
  EXPECT_FALSE(channel.try_write(10, "1"sv));
  EXPECT_FALSE(channel.try_write(0, "123456"sv, "78901"sv));
  EXPECT_TRUE(channel.try_write(0, "123456"sv, "7890"sv));
  EXPECT_THAT(channel.read(), testing::EndsWith(".1234567890"));
}

TEST(Channel, KnowsWhenItsPeerIsGone) {
  const Channel sender;
  EXPECT_FALSE(sender.has_peer());
  std::optional<Channel> receiver(sender.id());
  EXPECT_TRUE(sender.has_peer());
  receiver.reset();
  EXPECT_FALSE(sender.has_peer());
}

}  // namespace
}  // namespace kprof::record
