// The C API's converting and checking.

#include "amp-c/Convert.h"

#include "Json.h"
#include "Reply.h"

using namespace amp;

static AmpStatus getStatus(const ConvertResult &result) {
  switch (result.status) {
  case ExitStatus::Done:
    return AmpStatusOk;
  case ExitStatus::BadCommandLine:
    return AmpStatusBadArgument;
  case ExitStatus::Missed:
    return AmpStatusMissed;
  case ExitStatus::BadInput:
    break;
  }
  return result.hasShapeError ? AmpStatusShapeError : AmpStatusError;
}

static const AmpReply *runJob(const char *model, const char *output,
                              const char *json, bool checkOnly) {
  return answer([&](Reply &reply) {
    require(model && *model, "no model is given");
    Arguments given = readArguments(json ? json : "{}");
    given.model = asFileName(model);
    given.addSwitch("check-only", checkOnly);
    if (output)
      given.add("o", asFileName(output));
    ConvertOptions options;
    options.discardOutput = !output;
    rt::Status status = readConvertOptions(given, options);
    require(status.ok(), status.message());

    ConvertResult result = convertQuietly(options);
    reply.status = getStatus(result);
    reply.text = std::move(result.log);
    reply.jsonText = std::move(result.report);
  });
}

const AmpReply *ampConvert(const char *model, const char *output,
                           const char *options) {
  return runJob(model, output, options, /*checkOnly=*/false);
}

const AmpReply *ampCheck(const char *model, const char *options) {
  return runJob(model, nullptr, options, /*checkOnly=*/true);
}
