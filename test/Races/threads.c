// Threads that start together, and each check, convert and run every model:
//
//   threads SESSION_OPTIONS INPUT MODEL [INPUT MODEL]...
//
// A model takes one input of 8x8 floats, and gives one output like it. Thread N
// feeds it (i % 7 - N) / 4, and saves what it gets as N-MODEL.f32.
//
// With no arguments, the threads make the library race instead.

#define _POSIX_C_SOURCE 200809L
#include "amp-c/Amp.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { kThreads = 4, kValues = 64, kLongestPath = 256 };

static pthread_barrier_t start;
static const char *sessionOptions;
static char **inputsAndModels;
static int modelCount;

static const AmpReply *expect(AmpStatus status, const AmpReply *reply) {
  if (reply->status != status) {
    fprintf(stderr, "status %d: %s", reply->status, reply->diagnostics);
    _Exit(1);
  }
  return reply;
}

static void succeed(const AmpReply *reply) {
  ampReplyFree(expect(AmpStatusOk, reply));
}

static void run(int thread, const char *input, const char *model) {
  float values[kValues];
  for (int i = 0; i < kValues; ++i)
    values[i] = (float)(i % 7 - thread) / 4;
  const int64_t dims[] = {8, 8};
  const AmpTensor x = {input, "f32", dims, 2, values};

  AmpSession *session;
  succeed(ampSessionOpen(model, sessionOptions, &session));
  ampReplyFree(expect(AmpStatusError, ampSessionRun(session, NULL, 0)));
  succeed(ampSessionRun(session, &x, 1));
  const AmpReply *reply = expect(AmpStatusOk, ampSessionRun(session, &x, 1));
  succeed(ampSessionDescribe(session));
  ampSessionClose(session);

  char path[kLongestPath + 4];
  snprintf(path, sizeof(path), "%s.f32", model);
  FILE *file = fopen(path, "wb");
  fwrite(reply->outputs[0].data, sizeof(float), kValues, file);
  fclose(file);
  ampReplyFree(reply);
}

static void *work(void *number) {
  int thread = *(int *)number;
  pthread_barrier_wait(&start);
  for (int i = 0; i < modelCount; ++i) {
    // Two threads have each model at once, while the other two have another.
    char **pair = inputsAndModels + 2 * ((i + thread / 2) % modelCount);
    const char *input = pair[0], *model = pair[1];
    char output[kLongestPath];
    // So that the first code for the GPU is made beside the first for the CPU.
    if (i == 0 && thread % 2)
      succeed(ampConvert(model, "shared.plan", "{\"target\": \"sm_80\"}"));
    snprintf(output, sizeof(output), "%d-%s", thread, model);
    succeed(ampConvert(model, output,
                       "{\"calibrate\": \"random\", \"verify\": \"random\", "
                       "\"explain\": \"*\", \"report\": \"shared.html\"}"));
    succeed(ampCheck(output, NULL));
    ampReplyFree(expect(AmpStatusShapeError,
                        ampCheck(model, "{\"input_shapes\": {\"*\": [3]}}")));
    run(thread, input, output);
  }
  return NULL;
}

/// The library stores each thread's session, a null one, in the same place.
static void *race(void *unused) {
  static AmpSession *place;
  pthread_barrier_wait(&start);
  for (int i = 0; i < 100; ++i)
    ampReplyFree(ampSessionOpen(NULL, NULL, &place));
  return NULL;
}

int main(int argc, char **argv) {
  if (argc > 1) {
    sessionOptions = argv[1];
    inputsAndModels = argv + 2;
    modelCount = (argc - 2) / 2;
  }
  pthread_barrier_init(&start, NULL, kThreads);
  pthread_t threads[kThreads];
  int numbers[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    numbers[i] = i;
    // Half of them are too short of stack for the library, which lends one.
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, i % 2 ? 2 << 20 : 16 << 20);
    if (pthread_create(&threads[i], &attributes, argc > 1 ? work : race,
                       &numbers[i]))
      return 1;
    pthread_attr_destroy(&attributes);
  }
  for (int i = 0; i < kThreads; ++i)
    pthread_join(threads[i], NULL);
  return 0;
}
