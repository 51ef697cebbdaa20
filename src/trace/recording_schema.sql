-- Format version 1. The views are the contract for queries; the raw_ tables are how they are stored.
-- Rows are only appended, except that an open range gets its duration, and properties and problems change.

CREATE TABLE raw_strings (id INTEGER PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE raw_properties (name TEXT NOT NULL UNIQUE, value TEXT NOT NULL);
CREATE TABLE raw_problems (name TEXT NOT NULL UNIQUE, count INTEGER NOT NULL, detail TEXT);
CREATE TABLE raw_devices (
  id INTEGER PRIMARY KEY, name TEXT, major INTEGER, minor INTEGER, multiprocessors INTEGER, clock_hz INTEGER,
  memory_bytes INTEGER, memory_bytes_per_s INTEGER, warp_size INTEGER, max_threads INTEGER,
  max_blocks INTEGER, registers INTEGER, shared_bytes INTEGER);
CREATE TABLE raw_steps (number INTEGER NOT NULL, start INTEGER, duration INTEGER);
CREATE TABLE raw_ranges (
  id INTEGER PRIMARY KEY, parent INTEGER, kind INTEGER NOT NULL, name INTEGER, thread INTEGER, start INTEGER,
  duration INTEGER, arguments INTEGER, sequence INTEGER, forward_thread INTEGER, source INTEGER,
  domain INTEGER);
CREATE TABLE raw_calls (
  correlation INTEGER PRIMARY KEY, name INTEGER, thread INTEGER, start INTEGER, duration INTEGER,
  range INTEGER, op INTEGER);
CREATE TABLE raw_launches (
  id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, name INTEGER, start INTEGER, duration INTEGER,
  device INTEGER, stream INTEGER, correlation INTEGER, graph INTEGER, graph_node INTEGER, capture INTEGER,
  bytes INTEGER, grid_x INTEGER, grid_y INTEGER, grid_z INTEGER, block_x INTEGER, block_y INTEGER,
  block_z INTEGER, registers INTEGER, shared_bytes INTEGER, matrix_instruction INTEGER);

CREATE VIEW properties AS SELECT name, value FROM raw_properties;

CREATE VIEW problems AS SELECT name, count, detail FROM raw_problems;

CREATE VIEW devices AS
SELECT id AS device, name, major AS compute_major, minor AS compute_minor, multiprocessors, clock_hz,
       memory_bytes, memory_bytes_per_s, warp_size, max_threads AS threads_per_multiprocessor,
       max_blocks AS blocks_per_multiprocessor, registers AS registers_per_multiprocessor,
       shared_bytes AS shared_bytes_per_multiprocessor
FROM raw_devices;

CREATE VIEW steps AS
SELECT number AS step, start AS start_ns, duration AS duration_ns FROM raw_steps;

CREATE VIEW ranges AS
SELECT r.id AS range_id, r.parent AS parent_id,
       CASE r.kind WHEN 0 THEN 'range' WHEN 1 THEN 'op' WHEN 2 THEN 'module' WHEN 3 THEN 'mark' END AS kind,
       (SELECT value FROM raw_strings WHERE id = r.name) AS name,
       r.thread, r.start AS start_ns, r.duration AS duration_ns,
       (SELECT value FROM raw_strings WHERE id = r.arguments) AS arguments,
       r.sequence, r.forward_thread,
       (SELECT value FROM raw_strings WHERE id = r.source) AS source,
       (SELECT value FROM raw_strings WHERE id = r.domain) AS domain
FROM raw_ranges AS r;

CREATE VIEW api_calls AS
SELECT c.correlation, (SELECT value FROM raw_strings WHERE id = c.name) AS name,
       c.thread, c.start AS start_ns, c.duration AS duration_ns, c.range AS range_id, c.op AS op_id
FROM raw_calls AS c;

CREATE VIEW launches AS
SELECT l.id AS launch_id,
       CASE l.kind WHEN 0 THEN 'kernel' WHEN 1 THEN 'memcpy' WHEN 2 THEN 'memset' END AS kind,
       (SELECT value FROM raw_strings WHERE id = l.name) AS name,
       l.start AS start_ns, l.duration AS duration_ns, l.device, l.stream, l.correlation,
       l.graph, l.graph_node, l.capture AS capture_correlation,
       op.range_id AS op_id, op.name AS op, op.arguments,
       l.bytes, l.grid_x, l.grid_y, l.grid_z, l.block_x, l.block_y, l.block_z, l.registers, l.shared_bytes,
       (SELECT value FROM raw_strings WHERE id = l.matrix_instruction) AS matrix_instruction
FROM raw_launches AS l
LEFT JOIN raw_calls AS c ON c.correlation = coalesce(l.capture, l.correlation)
LEFT JOIN ranges AS op ON op.range_id = c.op;
