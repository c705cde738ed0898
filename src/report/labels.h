#pragma once

#include <string>

#include "analysis/analysis.h"
#include "analysis/assessment.h"

// The words that every view of a run shares.
namespace nfsordma::report {

// "proto=rdma,nconnect=4" reads as "rdma,nconnect=4".
std::string label_of(const record::Record& record, const std::string& side);
std::string label_of(const record::Workload& workload);  // "4 KiB randread"
std::string label_of(analysis::Rung rung, const record::Record& record);

// Its colour in every chart.
std::size_t series_of(const record::Record& record, const std::string& side);

// With its depth, where only that tells it from another.
std::string full_label_of(const record::Workload& workload);

std::string ratio_text(double ratio);                                    // "1.25x"
std::string interval_text(const std::optional<stats::Interval>& range);  // "1.10-1.42"
std::string interval_text(const std::optional<std::vector<double>>& low_and_high);
std::optional<stats::Interval> interval_of(const record::Comparison& comparison);

// A result of that metric, with its unit.
std::string result_text(record::Metric metric, double value);

// The cells of one client, in the record's order.
std::vector<analysis::Cell> cells_through(const record::Record& record, target::ClientKind client);

}  // namespace nfsordma::report
