#include "worker/runners/mailbox.h"

#include <unistd.h>

#include "tests/checks.h"

namespace muster {
namespace {

// It holds the tests 0 to 3, all on offer.
class MailboxTest : public testing::Test {
 protected:
  MailboxTest() {
    v1::Order order;
    for (uint32_t number = 0; number < 4; ++number) {
      v1::Shard::Test& test = *order.mutable_shard()->add_tests();
      test.set_number(number);
      test.set_id(absl::StrCat(number));
    }
    mailbox_.Deliver(order);
    mailbox_.Offer();
  }

  // As a runner would.
  std::string TakeOffer() {
    char id[16];
    return {id,
            static_cast<size_t>(std::max<ssize_t>(0, read(mailbox_.offer_descriptor(), id, 16)))};
  }

  std::string StartAll() {
    std::string ids;
    while (const auto test = mailbox_.Start(/*fresh_process=*/false)) ids += test->id;
    return ids;
  }

  v1::Report last_;
  Mailbox mailbox_{1, [this](v1::Report report) { last_ = std::move(report); }};
};

TEST_F(MailboxTest, GivesBackWhatIsOnOfferButNotWhatTheRunnerHasTaken) {
  EXPECT_EQ(TakeOffer(), "0");
  v1::Order order;
  for (uint32_t number : {0, 2}) order.mutable_recall()->add_tests(number);
  mailbox_.Deliver(order);
  EXPECT_THAT(last_.returned().tests(), ElementsAre(2));
  EXPECT_EQ(TakeOffer(), "");
  EXPECT_TRUE(mailbox_.Claim("0").has_value());
  EXPECT_FALSE(mailbox_.Claim("2").has_value());
  EXPECT_EQ(StartAll(), "13");
}

TEST_F(MailboxTest, KeepsATestThatARunnerTookAndDiedWithoutClaiming) {
  EXPECT_EQ(TakeOffer(), "0");
  mailbox_.CancelOffers();
  EXPECT_EQ(TakeOffer(), "");
  EXPECT_EQ(StartAll(), "0123");
}

TEST_F(MailboxTest, AnEmptyFreshShardSendsOnlyTheNextTestToANewProcess) {
  mailbox_.CancelOffers();
  v1::Order order;
  order.mutable_shard()->set_fresh(true);
  mailbox_.Deliver(order);
  EXPECT_TRUE(mailbox_.HasOnlyFreshTests());
  EXPECT_EQ(mailbox_.Offer(), 0);
  EXPECT_EQ(StartAll(), "");
  EXPECT_TRUE(mailbox_.Start(/*fresh_process=*/true).has_value());
  EXPECT_EQ(StartAll(), "123");
}

TEST_F(MailboxTest, OffersNothingOnceItIsClosing) {
  v1::Order order;
  order.mutable_close();
  mailbox_.Deliver(order);
  EXPECT_EQ(mailbox_.Offer(), 0);
  EXPECT_EQ(TakeOffer(), "");
}

TEST_F(MailboxTest, StartsAndOffersNothingAfterAFaultOfTheWorkers) {
  mailbox_.CloseForFault();
  EXPECT_EQ(TakeOffer(), "");
  EXPECT_EQ(StartAll(), "");
}

TEST(StreamMaskTest, MasksTheSameHoweverTheTextArrives) {
  const Secrets secrets = {"abab", "token", "token-2"};
  const std::string text = "xabab token-2 token- tok abab";
  for (size_t piece = 1; piece <= text.size(); ++piece) {
    StreamMask mask(secrets);
    std::string masked;
    for (size_t at = 0; at < text.size(); at += piece) masked += mask.Pass(text.substr(at, piece));
    EXPECT_EQ(masked + mask.Finish(), "x*** *** ***- tok ***") << piece;
  }
}

}  // namespace
}  // namespace muster
