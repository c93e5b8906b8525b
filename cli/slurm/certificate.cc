#include "cli/slurm/certificate.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>

#include "absl/strings/str_cat.h"
#include "common/net/address.h"

namespace muster {
namespace {

constexpr int64_t kDaySeconds = int64_t{24} * 3600;

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// In the syntax of OpenSSL's subjectAltName.
std::string NamesOfHost() {
  std::string names = "DNS:" + HostName();
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return names + ",IP:127.0.0.1";
  const Owned<ifaddrs> interfaces(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* address = entry->ifa_addr;
    if (address == nullptr) continue;
    const void* bytes = &reinterpret_cast<const sockaddr_in*>(address)->sin_addr;
    if (address->sa_family == AF_INET6) {
      bytes = &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr;
    }
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (inet_ntop(address->sa_family, bytes, text.data(), text.size()) != nullptr) {
      absl::StrAppend(&names, ",IP:", text.data());
    }
  }
  return names;
}

bool FillAndSign(X509* certificate, EVP_PKEY* key) {
  const Owned<X509_EXTENSION> names(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, NamesOfHost().c_str()),
      X509_EXTENSION_free);
  X509_NAME* subject = X509_get_subject_name(certificate);
  const auto* title = reinterpret_cast<const unsigned char*>("muster run");
  // A node's clock may be behind, and a job may wait for weeks.
  return names != nullptr && X509_set_version(certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1 &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -kDaySeconds) != nullptr &&
         X509_gmtime_adj(X509_getm_notAfter(certificate), 365 * kDaySeconds) != nullptr &&
         X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, title, -1, -1, 0) == 1 &&
         X509_set_issuer_name(certificate, subject) == 1 &&
         X509_set_pubkey(certificate, key) == 1 &&
         X509_add_ext(certificate, names.get(), -1) == 1 &&
         X509_sign(certificate, key, EVP_sha256()) > 0;
}

std::string TextOf(BIO* memory) {
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(memory, &text);
  return {text, size};
}

}  // namespace

absl::StatusOr<Access::Tls> MakeHostCertificate() {
  const Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const Owned<X509> certificate(X509_new(), X509_free);
  const Owned<BIO> key_pem(BIO_new(BIO_s_mem()), BIO_free_all);
  const Owned<BIO> certificate_pem(BIO_new(BIO_s_mem()), BIO_free_all);
  if (key && certificate && key_pem && certificate_pem &&
      FillAndSign(certificate.get(), key.get()) &&
      PEM_write_bio_X509(certificate_pem.get(), certificate.get()) == 1 &&
      PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) ==
          1) {
    return Access::Tls{.certificate = TextOf(certificate_pem.get()), .key = TextOf(key_pem.get())};
  }
  return absl::InternalError(absl::StrCat("cannot make a certificate for this run: ",
                                          ERR_error_string(ERR_get_error(), nullptr)));
}

}  // namespace muster
