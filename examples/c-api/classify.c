// Checks the example classifier, converts it to f16, and runs the result:
//
//   classify examples/classifier.onnx classifier-f16.onnx

#include <amp-c/Amp.h>

#include <stdio.h>
#include <stdlib.h>

enum { kChannels = 3, kSide = 32, kValues = kChannels * kSide * kSide };

/// Shows what a call said, and ends the program if it failed.
static const AmpReply *expect(const AmpReply *reply) {
  AmpStatus status = reply->status;
  fputs(reply->diagnostics, stderr);
  if (status != AmpStatusOk) {
    ampReplyFree(reply);
    exit((int)status);
  }
  return reply;
}

static void classify(AmpSession *session) {
  static float pixels[kValues];
  for (int i = 0; i < kValues; ++i)
    pixels[i] = (float)(i % 17) / 16;
  const int64_t dims[] = {1, kChannels, kSide, kSide};
  const AmpTensor image = {"image", "f32", dims, 4, pixels};

  const AmpReply *reply = expect(ampSessionRun(session, &image, 1));
  // A converted model keeps the types of its inputs and outputs.
  const AmpTensor *output = &reply->outputs[0];
  const float *scores = output->data;
  printf("%s:", output->name);
  for (int64_t i = 0; i < output->dims[1]; ++i)
    printf(" %.4f", scores[i]);
  printf("\n");
  ampReplyFree(reply);
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: classify MODEL.onnx OUT.onnx\n");
    return AmpStatusBadArgument;
  }
  if (ampApiVersionMajor() != AMP_API_VERSION_MAJOR ||
      ampApiVersionMinor() < AMP_API_VERSION_MINOR) {
    fprintf(stderr, "amp-opt %s does not suit this program\n",
            ampReleaseVersion());
    return AmpStatusError;
  }

  const char *model = argv[1], *converted = argv[2];
  ampReplyFree(expect(
      ampCheck(model, "{\"input_shapes\": {\"image\": [1, 3, 32, 32]}}")));
  ampReplyFree(expect(ampConvert(
      model, converted, "{\"verify\": \"random\", \"min_low_share\": 0.9}")));

  AmpSession *session;
  ampReplyFree(expect(ampSessionOpen(converted, NULL, &session)));
  classify(session);
  ampSessionClose(session);
  return AmpStatusOk;
}
