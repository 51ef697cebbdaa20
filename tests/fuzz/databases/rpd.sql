-- A made-up rpd file, with one table of each kind that kprof reads.
CREATE TABLE rocpd_string (id, string);
INSERT INTO rocpd_string VALUES
  (1, 'hip'), (2, 'torch'), (3, 'aten::mm'), (4, 'hipLaunchKernel'), (5, 'UserMarker'), (6, 'KernelExecution'),
  (7, 'gemm.kd'), (8, 'Memcpy');
CREATE TABLE rocpd_ustring (id, string);
INSERT INTO rocpd_ustring VALUES (1, '{"seq":1,"sizes":[[10,10],[10,10]]}'), (2, 'aten::matmul');
CREATE TABLE rocpd_api (id, pid, tid, start, end, apiName_id, domain_id, args_id);
INSERT INTO rocpd_api VALUES (1, 7, 7, 90, 210, 5, 0, 2), (2, 7, 7, 100, 200, 3, 2, 1), (3, 7, 7, 110, 120, 4, 1, 0);
CREATE TABLE ext_autogradapi (api_ptr_id, seq, sizes);
INSERT INTO ext_autogradapi VALUES (1, 1, '[[10, 10], [10, 10]]');
CREATE TABLE rocpd_op (id, gpuId, queueId, start, end, description_id, opType_id);
INSERT INTO rocpd_op VALUES (1, 2, 0, 500, 9000, 7, 6), (2, 2, 0, 22000, 23000, 0, 8);
CREATE TABLE rocpd_api_ops (api_id, op_id);
INSERT INTO rocpd_api_ops VALUES (3, 1), (4, 2);
CREATE TABLE rocpd_kernelapi (api_ptr_id, gridX, workgroupX);
INSERT INTO rocpd_kernelapi VALUES (3, 1024, 256);
CREATE TABLE rocpd_copyapi (api_ptr_id, size, kind);
INSERT INTO rocpd_copyapi VALUES (4, 64, 1);
