#pragma once

#include "doctor/diagnosis.h"
#include "report/document.h"
#include "verify/verification.h"

namespace nfsordma::report {

// `where` follows its id.
void add_finding(Document& document, const doctor::Finding& finding, const std::string& where = "");

// With `all`, passes and unknowns are shown in full too.
Document describe_diagnosis(const doctor::Diagnosis& diagnosis, bool all);
Document describe_verification(const verify::Verification& verification, bool all);

}  // namespace nfsordma::report
