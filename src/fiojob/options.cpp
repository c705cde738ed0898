#include "fiojob/options.h"

#include <array>
#include <map>

#include "base/ranges.h"
#include "base/text.h"

namespace nfsordma::fiojob {
namespace {

using enum Treatment;

struct Row {
  Treatment treatment;
  std::string_view names;  // An alias follows its option, after a bar.
  std::string_view why;
  std::string_view fix = "Remove it.";
};

constexpr std::array table{
    Row{amount,
        "rw|readwrite rwmixread rwmixwrite rw_sequencer percentage_random bs|blocksize bsrange|blocksize_range bssplit "
        "bs_unaligned|blocksize_unaligned blockalign|ba bs_is_seq_rand offset_align number_ios loops openfiles "
        "file_service_type lockfile zonemode kb_base"},
    Row{amount,
        "ioengine iodepth_batch iodepth_batch_submit iodepth_batch_complete iodepth_batch_complete_min "
        "iodepth_batch_complete_max iodepth_low io_submit_mode serialize_overlap direct buffered sync fsync fdatasync "
        "end_fsync fsync_on_close sync_file_range write_barrier write_hint invalidate fadvise_hint pre_read fallocate "
        "overwrite create_on_open create_serialize create_fsync create_only"},
    Row{amount,
        "randrepeat allrandrepeat randseed norandommap softrandommap random_distribution random_generator "
        "refill_buffers scramble_buffers zero_buffers buffer_compress_percentage buffer_compress_chunk "
        "dedupe_percentage dedupe_global dedupe_mode dedupe_working_set_percentage verify do_verify verify_async "
        "verify_async_cpus verify_fatal verify_interval verify_offset verify_backlog verify_backlog_batch "
        "verify_pattern_interval verify_write_sequence verify_header_seed experimental_verify"},
    Row{amount,
        "stonewall|wait_for_previous time_based exitall exitall_on_error exit_what rate rate_min|ratemin rate_iops "
        "rate_iops_min rate_process rate_cycle|ratecycle rate_ignore_thinktime thinkcycles thinktime_blocks "
        "thinktime_blocks_type flow flow_id flow_sleep latency_percentile latency_run steadystate|ss"},
    Row{amount,
        "cpumask cpus_allowed cpus_allowed_policy numa_cpu_nodes numa_mem_policy nice prio prioclass priohint "
        "iomem|mem iomem_align|mem_align hugepage-size lockmem"},
    Row{count, "numjobs nrfiles|nr_files iodepth"},
    Row{size, "size io_size|io_limit filesize offset|fileoffset offset_increment zonesize zonerange zoneskip"},
    Row{time, "runtime|timeout ramp_time startdelay"},
    Row{verbatim,
        "buffer_pattern verify_pattern wait_for thinktime thinktime_iotime max_latency latency_target "
        "latency_window steadystate_duration|ss_dur steadystate_ramp_time|ss_ramp "
        "steadystate_check_interval|ss_interval"},
    Row{of_engine,
        "userspace_reap libaio_vectored fixedbufs registerfiles sqthread_poll sqthread_poll_cpu nonvectored "
        "force_async uncached thp cmdprio cmdprio_class cmdprio_hint cmdprio_percentage cmdprio_bssplit"},

    Row{path, "directory filename filename_format opendir"},
    Row{log, "write_bw_log write_iops_log write_lat_log write_hist_log write_iolog"},
    Row{of_logs,
        "per_job_logs log_entries log_avg_msec log_hist_msec log_hist_coarseness log_max_value log_window_value "
        "log_offset log_prio log_issue_time log_compression log_compression_cpus log_store_compressed log_unix_epoch "
        "log_alternate_epoch log_alternate_epoch_clock_id bwavgtime iopsavgtime"},

    Row{dropped,
        "name description group_reporting new_group stats thread clocksource gtod_reduce gtod_cpu job_start_clock_id "
        "disable_lat disable_clat disable_slat disable_bw_measurement|disable_bw clat_percentiles lat_percentiles "
        "slat_percentiles percentile_list disk_util unified_rw_reporting significant_figures unit_base error_dump "
        "verify_dump verify_state_save",
        "nfsordma runs fio in its own way, and adds up all jobs"},
    Row{dropped,
        "unlink unlink_each_loop allow_file_create allow_mounted_write unique_filename filetype file_append "
        "fill_device|fill_fs verify_only verify_state_load",
        "nfsordma makes the files, and keeps them at one size for every trial"},
    Row{dropped, "nfs_url nfs_proto nfs_version nfs_connections", "each side says how to reach the export"},
    Row{dropped, "continue_on_error ignore_error", "a trial with an error is void"},
    Row{dropped, "thinktime_spin", "fio 3.33 sleeps without end if the spin outlasts the thinktime"},
    Row{dropped, "uid gid", "--user says who does the I/O"},
    Row{dropped, "hipri hipri_percentage nowait ioscheduler block_error_percentiles no_completion_thread",
        "that does not apply to NFS on Linux"},
    Row{dropped,
        "percentage_sequential rwmixcycle verifysort verifysort_nr flow_watermark cgroup_nodelete cgroup_weight "
        "read_iolog_chunked replay_no_stall replay_scale replay_align replay_time_scale replay_skip "
        "merge_blktrace_scalars merge_blktrace_iters block numruns dir threads device-names load test-duration "
        "threads-per-queue read-req-num-512-blocks large-block-op-kbytes prep",
        "that does nothing in such a job"},

    Row{refused, "exec_prerun exec_postrun program arguments grace_time std_redirect", "runs a program",
        "Remove it. `nfsordma run` runs any command as it is."},
    Row{refused, "read_iolog replay_redirect merge_blktrace_file cgroup profile donorname inplace",
        "reaches outside the scratch directory", "Remove it. `nfsordma run` runs fio as it is, on your own mount."},
    Row{refused, "nfs_register nfs_wait", "is for each side to choose",
        "Remove it, and give register= or wait= in --mount, as in: --mount proto=rdma,register=each"},
    Row{refused,
        "atomic num_range trim_percentage trim_verify_zero trim_backlog trim_backlog_batch zonecapacity read_beyond_wp "
        "max_open_zones job_max_open_zones ignore_zone_limits zone_reset_threshold zone_reset_frequency "
        "recover_zbd_write_error fdp dataplacement|data_placement plid_select|fdp_pli_select plids|fdp_pli dp_scheme "
        "sprandom spr_op spr_num_regions gpu_dev_id gpu_dev_ids cuda_io cmd_type readfua writefua write_mode "
        "verify_mode md_per_io_size pi_act pi_chk apptag apptag_mask deac sg_write_mode stream_id skip_bad",
        "needs a device that NFS is not"},
    Row{refused,
        "cpuload cpumode cpuchunks exit_on_io_done stat_type hostname port protocol|proto nodelay listen pingpong "
        "interface ttl window_size mss bindname verb uri initiator volume brick single-instance clustername pool "
        "rbdname clientname conf busy_poll touch_objects cont chunk_size|chunck_size object_class svcl namenode "
        "hdfsdirectory single_instance hdfs_use_direct serverip direct_write_to_pmem busy_wait_polling https http_host "
        "http_user http_pass http_mode http_object_mode http_verbose http_swift_auth_token http_s3_key http_s3_keyid "
        "http_s3_region http_s3_security_token http_s3_sse_customer_key http_s3_sse_customer_algorithm "
        "http_s3_storage_class libblkio_driver libblkio_path libblkio_pre_connect_props libblkio_num_entries "
        "libblkio_queue_size libblkio_pre_start_props libblkio_vectored libblkio_write_zeroes_on_trim "
        "libblkio_wait_mode libblkio_force_enable_completion_eventfd xnvme_be xnvme_mem xnvme_async xnvme_sync "
        "xnvme_admin xnvme_dev_nsid xnvme_dev_subnqn xnvme_iovec",
        "belongs to no engine for plain file I/O"}};

const std::map<std::string_view, KnownOption>& by_name() {
  static const auto all = [] {
    std::map<std::string_view, KnownOption> options;
    for (const Row& row : table) {
      for (const std::string_view names : words(row.names)) {
        for (const std::string_view name : split(names, '|')) {
          options[name] = {std::string(split_once(names, '|').first), row.treatment, row.why, row.fix};
        }
      }
    }
    return options;
  }();
  return all;
}

}  // namespace

std::optional<KnownOption> find_option(std::string_view name_or_alias) {
  const auto found = by_name().find(name_or_alias);
  return found == by_name().end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> options_starting_with(std::string_view word) {
  std::vector<std::string> found;
  for (auto each = by_name().lower_bound(word); each != by_name().end() && each->first.starts_with(word); ++each) {
    add_once(found, each->second.name);
  }
  return found;
}

bool is_switch(std::string_view name) {
  return is_one_of(name, {"bs_unaligned", "norandommap", "time_based", "verify_only", "exitall", "exitall_on_error",
                          "stonewall", "new_group", "thread", "group_reporting", "zero_buffers", "refill_buffers",
                          "hipri", "fixedbufs", "registerfiles", "sqthread_poll", "userspace_reap"});
}

}  // namespace nfsordma::fiojob
