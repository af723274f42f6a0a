// Calls the C API, wrongly and then rightly, and prints what comes back.

#include "amp-c/Session.h"

#include <stdio.h>

static void show(const AmpReply *reply) {
  if (reply->status != AmpStatusOk)
    printf("%d %s", reply->status, reply->diagnostics);
  ampReplyFree(reply);
}

int main(int argc, char **argv) {
  AmpSession *session;
  show(ampSessionOpen(argv[1], "{", &session));
  show(ampSessionOpen(argv[1], "{\"fast\": true}", &session));
  show(ampSessionOpen(NULL, NULL, &session));
  show(ampSessionOpen(argv[1], NULL, NULL));
  show(ampSessionDescribe(session));
  show(ampSessionRun(session, NULL, 0));
  ampSessionClose(NULL);
  ampReplyFree(NULL);
  show(ampSessionOpen(argv[1], "{\"device\": \"cpu\"}", &session));

  const float values[] = {1, 2};
  const int64_t two = 2, negative = -2;
  const AmpTensor x = {"x", "f32", &two, 1, values};
  show(ampSessionRun(session, (AmpTensor[]){x, x}, 2));
  show(ampSessionRun(session, &(AmpTensor){"x", "f8", &two, 1, values}, 1));
  show(ampSessionRun(session, &(AmpTensor){"x", "f32", &two, 1, NULL}, 1));
  show(ampSessionRun(session, &(AmpTensor){"x", "f32", &negative, 1, values},
                     1));
  show(ampSessionRun(session, &(AmpTensor){"x", "f32", NULL, 0, values}, 1));
  show(ampSessionRunOnGpu(session, &x, 1, NULL));
  show(ampSessionRunOnGpu(session, NULL, 0, &(AmpGpuRun){&x, 1, NULL, 0}));
  show(ampSessionRunOnGpu(session, &x, 1, &(AmpGpuRun){NULL, 0, NULL, 1}));

  const AmpReply *reply = ampSessionRun(session, &x, 1);
  ampSessionClose(session);
  if (ampReplyToDLPack(reply, 0, 1) || ampReplyToDLPack(reply, 1, 1))
    return 1;
  for (size_t i = 0; i < reply->outputCount; ++i) {
    const AmpTensor *y = &reply->outputs[i];
    const float *got = y->data;
    printf("%s %s %d: %g %g\n", y->name, y->type, (int)y->dims[0], got[0],
           got[1]);
  }
  show(reply);
  return 0;
}
