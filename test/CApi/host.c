// A host in an unusual state, which converts a model and then runs it:
//
//   host STATE MODEL OUTPUT OPTIONS
//
// It prints each reply, and anything that a call changed or left behind.

#define _GNU_SOURCE
#include "amp-c/Amp.h"

#include <dlfcn.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xmmintrin.h>

static char **arguments;
/// It is printed at the end, since printing is a point of cancellation.
static char transcript[1 << 16];

static void note(const char *text) {
  strncat(transcript, text, sizeof(transcript) - strlen(transcript) - 1);
}

// These stand in for libc's, so even a change that is undone later is seen.
int sigaction(int number, const struct sigaction *to, struct sigaction *from) {
  if (to)
    note("changed: a signal's handler\n");
  int (*real)(int, const void *, void *) = dlsym(RTLD_NEXT, "sigaction");
  return real(number, to, from);
}
sighandler_t signal(int number, sighandler_t handler) {
  note("changed: a signal's handler\n");
  return SIG_DFL;
}
mode_t umask(mode_t mask) {
  note("changed: the umask\n");
  return 0;
}
int chdir(const char *path) {
  note("changed: the working folder\n");
  return 0;
}
int setenv(const char *name, const char *value, int overwrites) {
  note("changed: the environment\n");
  return 0;
}

static void describeThread(char *text, size_t size) {
  int (*getTeamSize)(void) = dlsym(RTLD_DEFAULT, "omp_get_max_threads");
  sigset_t blocked, pending;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  sigpending(&pending);
  unsigned long masks[2] = {0, 0};
  for (int number = 1; number < 32; ++number) {
    masks[0] |= (unsigned long)sigismember(&blocked, number) << number;
    masks[1] |= (unsigned long)sigismember(&pending, number) << number;
  }
  snprintf(text, size, "team %d, signals %lx %lx, modes %x, point '%s'\n",
           getTeamSize(), masks[0], masks[1], _mm_getcsr() >> 6,
           localeconv()->decimal_point);
}

static const AmpReply *show(const char *call, const AmpReply *reply) {
  char line[64];
  snprintf(line, sizeof(line), "%s: %d\n", call, reply->status);
  note(line);
  note(reply->diagnostics);
  return reply;
}

static void run(const char *model) {
  AmpSession *session;
  ampReplyFree(show(
      "open", ampSessionOpen(model, "{\"device\": \"cpu\", \"threads\": 2}",
                             &session)));
  if (!session)
    return;
  // Subnormal, the largest, and then zeros.
  static const float kValues[8] = {1e-40F, 3e38F};
  const int64_t dims[] = {1, 8};
  const AmpTensor x = {"x", "f32", dims, 2, kValues};
  const AmpReply *reply = show("run", ampSessionRun(session, &x, 1));
  if (reply->outputCount) {
    const uint32_t *bits = reply->outputs[0].data;
    char line[64];
    snprintf(line, sizeof(line), "bits: %08x %08x\n", bits[0], bits[1]);
    note(line);
  }
  ampReplyFree(reply);
  ampSessionClose(session);
}

static int isIn(const char *state) { return strcmp(arguments[1], state) == 0; }

static void *work(void *unused) {
  if (isIn("fast-math")) {
    feenableexcept(FE_OVERFLOW | FE_INVALID | FE_DIVBYZERO);
    _mm_setcsr(_mm_getcsr() | 0x8040); // Subnormals become zeros.
  }
  if (isIn("cancelled"))
    pthread_cancel(pthread_self());
  char before[128], after[128];
  describeThread(before, sizeof(before));
  ampReplyFree(
      show("convert", ampConvert(arguments[2], arguments[3], arguments[4])));
  run(arguments[2]);
  describeThread(after, sizeof(after));
  if (strcmp(before, after) != 0) {
    note("changed: ");
    note(before);
    note(after);
  }
  pthread_testcancel();
  return NULL;
}

/// Leaves 256 MiB beyond what is mapped by now.
static void limitMemory(void) {
  unsigned long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file || fscanf(file, "%lu", &pages) != 1)
    exit(1);
  fclose(file);
  rlim_t bytes = pages * getpagesize() + (256 << 20);
  setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes});
}

int main(int argc, char **argv) {
  arguments = argv;
  if (isIn("commas") && !setlocale(LC_NUMERIC, ""))
    return 1;
  if (isIn("small-files"))
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, 100});
  if (isIn("little-memory"))
    limitMemory();

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes,
                            isIn("small-stack") ? 64 << 10 : 8 << 20);
  pthread_t thread;
  void *result;
  if (pthread_create(&thread, &attributes, work, NULL) ||
      pthread_join(thread, &result))
    return 1;
  if (result == PTHREAD_CANCELED)
    note("cancelled\n");
  fputs(transcript, stdout);
  return 0;
}
