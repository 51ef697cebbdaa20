-- A made-up database of rocprofv3, with one table of each kind that kprof reads. Kernels are stored as in
-- schema 3, and copies and regions as in later schemas, with tracks.
CREATE TABLE rocpd_string_ab_12 (id, string);
INSERT INTO rocpd_string_ab_12 VALUES
  (1, 'HIP_RUNTIME_API'), (2, 'MARKER_CORE_RANGE_API'), (3, 'HSA_CORE_API'), (4, 'hipLaunchKernel'),
  (5, 'MEMORY_COPY_HOST_TO_DEVICE');
CREATE TABLE rocpd_info_agent_ab_12 (id, type, type_index, product_name, extdata);
INSERT INTO rocpd_info_agent_ab_12 VALUES
  (0, 'CPU', 0, 'Some CPU', '{}'), (1, 'GPU', 0, 'Some GPU', '{"cu_count": 8, "gfx_target_version": 90402}');
CREATE TABLE rocpd_info_kernel_symbol_ab_12 (id, kernel_name, display_name);
INSERT INTO rocpd_info_kernel_symbol_ab_12 VALUES (1, '_Z4gemmPf.kd', '');
CREATE TABLE rocpd_track_ab_12 (id, pid, tid, stream_id);
INSERT INTO rocpd_track_ab_12 VALUES (1, 7, 7, 2);
CREATE TABLE rocpd_event_ab_12 (id, category_id, stack_id, extdata);
INSERT INTO rocpd_event_ab_12 VALUES
  (1, 2, 1, '{"message": "aten::mm, seq = 1, sizes = [[10, 10], [10, 10]]"}'), (2, 1, 2, '{}'), (3, 3, 3, '{}');
CREATE TABLE rocpd_region_ab_12 (track_id, start, end, name_id, event_id);
INSERT INTO rocpd_region_ab_12 VALUES (1, 100, 200, 4, 1), (1, 110, 150, 4, 2), (1, 120, 130, 4, 3);
CREATE TABLE rocpd_kernel_dispatch_ab_12 (
  agent_id, queue_id, stream_id, kernel_id, start, end, grid_size_x, workgroup_size_x, group_segment_size, event_id);
INSERT INTO rocpd_kernel_dispatch_ab_12 VALUES
  (1, 1, 2, 1, 500, 9000, 1024, 256, 0, 3), (1, 2, 0, 1, 20000, 21000, 64, 64, 512, 2);
CREATE TABLE rocpd_memory_copy_ab_12 (track_id, start, end, name_id, src_agent_id, dst_agent_id, size, event_id);
INSERT INTO rocpd_memory_copy_ab_12 VALUES (1, 22000, 23000, 5, 0, 1, 64, 2);
