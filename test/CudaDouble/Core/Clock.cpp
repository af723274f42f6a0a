#include "Core/Clock.h"

#include <cstdlib>
#include <sstream>

namespace amp::cudadouble {

static double elapsed = 0;

double deviceMilliseconds() { return elapsed; }

void passTime(double milliseconds) { elapsed += milliseconds; }

std::vector<double> candidateTimes() {
  const char *given = std::getenv("AMP_DOUBLE_TIMES");
  std::istringstream list(given && *given ? given : "1");
  std::vector<double> times;
  for (double time = 0; list >> time; list.ignore())
    times.push_back(time);
  return times;
}

} // namespace amp::cudadouble
