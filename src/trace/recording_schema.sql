-- Format version 2. The views are the contract for queries; the raw_ tables are how they are stored.
-- Rows are only appended, except that an open range gets its duration, and properties and problems change.

CREATE TABLE raw_strings (id INTEGER PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE raw_properties (name TEXT NOT NULL UNIQUE, value TEXT NOT NULL);
CREATE TABLE raw_problems (name TEXT NOT NULL UNIQUE, count INTEGER NOT NULL, detail TEXT);
CREATE TABLE raw_devices (
  id INTEGER PRIMARY KEY, name TEXT, major INTEGER, minor INTEGER, multiprocessors INTEGER, clock_hz INTEGER,
  memory_bytes INTEGER, memory_bytes_per_s INTEGER, warp_size INTEGER, max_threads INTEGER,
  max_blocks INTEGER, registers INTEGER, shared_bytes INTEGER);
CREATE TABLE raw_steps (number INTEGER NOT NULL, start INTEGER, duration INTEGER);
CREATE TABLE raw_calls (
  correlation INTEGER PRIMARY KEY, name INTEGER, thread INTEGER, start INTEGER, duration INTEGER,
  range INTEGER, op INTEGER);
CREATE TABLE raw_launches (
  id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, name INTEGER, start INTEGER, duration INTEGER,
  device INTEGER, stream INTEGER, correlation INTEGER, graph INTEGER, graph_node INTEGER, capture INTEGER,
  bytes INTEGER, grid_x INTEGER, grid_y INTEGER, grid_z INTEGER, block_x INTEGER, block_y INTEGER,
  block_z INTEGER, registers INTEGER, shared_bytes INTEGER, matrix_instruction INTEGER);
CREATE TABLE raw_dependencies (
  correlation INTEGER PRIMARY KEY, kind INTEGER NOT NULL, device INTEGER, stream INTEGER, event INTEGER,
  record INTEGER, is_captured INTEGER);
CREATE TABLE raw_graph_edges (earlier INTEGER, later INTEGER);
CREATE TABLE raw_overheads (name INTEGER, start INTEGER, duration INTEGER, correlation INTEGER);
-- A row of 0 bytes stands for those that were missed between two windows.
CREATE TABLE raw_allocations (
  start INTEGER, thread INTEGER, device INTEGER, address INTEGER, bytes INTEGER, allocated INTEGER,
  reserved INTEGER, range INTEGER, op INTEGER);

-- Ranges are most of a file, and each step repeats the last. So what repeats is a site, which is stored once:
-- all but a range's times and its sequence number. A parent is given by how far back it is, or if that is far,
-- by its id.
CREATE TABLE raw_sites (
  id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, name INTEGER, thread INTEGER, arguments INTEGER,
  forward_thread INTEGER, source INTEGER, domain INTEGER, collective INTEGER, grad_enabled INTEGER,
  parameters INTEGER, parent_distance INTEGER, parent INTEGER, sequence INTEGER);
-- Starts and sequence numbers count from those of their block, which is 256 ids long.
CREATE TABLE raw_blocks (id INTEGER PRIMARY KEY, start INTEGER, sequence INTEGER);
-- If the site has a sequence number, that lacks its low 8 bits, which are those of start. An open range has the
-- duration -2^40. The rowid is the range's id; ids have no gaps, so a copy of the table keeps them.
CREATE TABLE raw_packed_ranges (site INTEGER, start INTEGER, duration INTEGER);

CREATE VIEW raw_ranges AS
SELECT r.rowid AS rowid, r.rowid AS id, coalesce(r.rowid - s.parent_distance, s.parent) AS parent,
       s.kind, s.name, s.thread,
       b.start + CASE WHEN s.sequence IS NULL THEN r.start ELSE r.start >> 8 END AS start,
       nullif(r.duration, -1 << 40) AS duration,
       s.arguments, b.sequence + (s.sequence + (r.start & 255)) AS sequence, s.forward_thread, s.source,
       s.domain, s.collective, s.grad_enabled, s.parameters
FROM raw_packed_ranges AS r
LEFT JOIN raw_sites AS s ON s.id = r.site
LEFT JOIN raw_blocks AS b ON b.id = r.rowid >> 8;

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

-- It has no join of its own, which would make SQLite copy all of it for a LEFT JOIN.
CREATE VIEW ranges AS
SELECT r.rowid AS range_id,
       (SELECT parent FROM raw_ranges WHERE id = r.rowid) AS parent_id,
       (SELECT CASE kind WHEN 0 THEN 'range' WHEN 1 THEN 'op' WHEN 2 THEN 'module' WHEN 3 THEN 'mark' END
        FROM raw_sites WHERE id = r.site) AS kind,
       (SELECT value FROM raw_sites AS s JOIN raw_strings AS t ON t.id = s.name WHERE s.id = r.site) AS name,
       (SELECT thread FROM raw_sites WHERE id = r.site) AS thread,
       (SELECT start FROM raw_ranges WHERE id = r.rowid) AS start_ns,
       nullif(r.duration, -1 << 40) AS duration_ns,
       (SELECT value FROM raw_sites AS s JOIN raw_strings AS t ON t.id = s.arguments WHERE s.id = r.site) AS arguments,
       (SELECT sequence FROM raw_ranges WHERE id = r.rowid) AS sequence,
       (SELECT forward_thread FROM raw_sites WHERE id = r.site) AS forward_thread,
       (SELECT value FROM raw_sites AS s JOIN raw_strings AS t ON t.id = s.source WHERE s.id = r.site) AS source,
       (SELECT value FROM raw_sites AS s JOIN raw_strings AS t ON t.id = s.domain WHERE s.id = r.site) AS domain,
       (SELECT grad_enabled FROM raw_sites WHERE id = r.site) AS grad_enabled,
       (SELECT value FROM raw_sites AS s JOIN raw_strings AS t ON t.id = s.parameters WHERE s.id = r.site) AS parameters
FROM raw_packed_ranges AS r;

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
       r.rowid AS op_id, (SELECT value FROM raw_strings WHERE id = op.name) AS op,
       (SELECT value FROM raw_strings WHERE id = op.arguments) AS arguments,
       l.bytes, l.grid_x, l.grid_y, l.grid_z, l.block_x, l.block_y, l.block_z, l.registers, l.shared_bytes,
       (SELECT value FROM raw_strings WHERE id = l.matrix_instruction) AS matrix_instruction
FROM raw_launches AS l
LEFT JOIN raw_calls AS c ON c.correlation = coalesce(l.capture, l.correlation)
LEFT JOIN raw_packed_ranges AS r ON r.rowid = c.op
LEFT JOIN raw_sites AS op ON op.id = r.site;

CREATE VIEW dependencies AS
SELECT d.correlation,
       CASE d.kind WHEN 0 THEN 'event_record' WHEN 1 THEN 'stream_wait' WHEN 2 THEN 'event_sync'
                   WHEN 3 THEN 'stream_sync' WHEN 4 THEN 'device_sync' END AS kind,
       d.device, d.stream, d.event, d.record AS record_correlation, record.stream AS record_stream, d.is_captured
FROM raw_dependencies AS d
LEFT JOIN raw_dependencies AS record ON record.correlation = d.record;

CREATE VIEW graph_edges AS SELECT earlier AS from_node, later AS to_node FROM raw_graph_edges;

CREATE VIEW overheads AS
SELECT (SELECT value FROM raw_strings WHERE id = o.name) AS kind, o.start AS start_ns, o.duration AS duration_ns,
       o.correlation
FROM raw_overheads AS o;

CREATE VIEW collectives AS
SELECT r.id AS range_id, (SELECT value FROM raw_strings WHERE id = r.name) AS name,
       json_extract(c.value, '$.bytes') AS bytes, json_extract(c.value, '$.group') AS group_name,
       json_extract(c.value, '$.group_size') AS group_size, json_extract(c.value, '$.group_rank') AS group_rank,
       json_extract(c.value, '$.peer') AS peer
FROM raw_ranges AS r
JOIN raw_strings AS c ON c.id = r.collective;

CREATE VIEW allocations AS
SELECT a.start AS time_ns, a.thread, a.device, a.address, a.bytes, a.allocated AS allocated_bytes,
       a.reserved AS reserved_bytes, a.range AS range_id, a.op AS op_id
FROM raw_allocations AS a
WHERE a.bytes != 0;
