// The C interface that the Python package muster.kernels loads. The two are built and shipped
// together, so it may change from one release to the next.
//
// Each function answers with a JSON object, which is valid until the thread's next call. If the
// request is at fault, that is {"error": "value", "type", "memory" or "other", "message": ...}. A
// verdict is {"outcome": "passed", "failed" or "skipped", "message": ..., "metrics": {...}}.

#ifndef MUSTER_KERNELS_BINDING_INTERFACE_H_
#define MUSTER_KERNELS_BINDING_INTERFACE_H_

#include <cstdint>

extern "C" {

// A matrix in the host's memory.
struct MusterTensor {
  const char* name;
  const char* type;  // One of those in value_type.cc.
  void* data;
  int64_t rows;
  int64_t cols;  // This and the strides count stored elements: two packed codes are one.
  int64_t row_stride;
  int64_t col_stride;
};

// A list is given as one option for each item.
struct MusterOption {
  const char* name;
  const char* value;
};

struct MusterArguments {
  MusterTensor* tensors;
  int64_t tensor_count;
  const MusterOption* options;
  int64_t option_count;
};

// Asks the caller to do an operation, and returns 1 if it did.
using MusterCallback = int (*)(const char* operation, const MusterArguments* arguments);

// Gives the verdict of a check in checks.h on tensors that the caller's kernel has read and
// written. It may call back for "multiply": in f64, `out` = `a` times the transpose of `b`.
const char* muster_kernels_check(const char* check, const MusterArguments* arguments,
                                 MusterCallback callback);

// Gives {"cases": [...]}: the names of an operation's cases that suit a kernel with these limits.
const char* muster_kernels_list(const char* operation, const MusterArguments* limits,
                                MusterCallback callback);

// Gives the verdict of one of them. It calls back for what caller_device.h lists, and for "run".
const char* muster_kernels_run(const char* name, const MusterArguments* limits,
                               MusterCallback callback);

// Gives up a share in memory that the caller was asked to "adopt".
void muster_kernels_release(void* share);
}

#endif  // MUSTER_KERNELS_BINDING_INTERFACE_H_
