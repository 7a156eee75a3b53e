SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA pgmq;
CREATE TYPE pgmq.message_record AS (
	msg_id bigint,
	read_ct integer,
	enqueued_at timestamp with time zone,
	last_read_at timestamp with time zone,
	vt timestamp with time zone,
	message jsonb,
	headers jsonb
);
CREATE TYPE pgmq.metrics_result AS (
	queue_name text,
	queue_length bigint,
	newest_msg_age_sec integer,
	oldest_msg_age_sec integer,
	total_messages bigint,
	scrape_time timestamp with time zone,
	queue_visible_length bigint,
	default_partition_length bigint
);
CREATE TYPE pgmq.queue_record AS (
	queue_name character varying,
	is_partitioned boolean,
	is_unlogged boolean,
	created_at timestamp with time zone
);
CREATE FUNCTION pgmq._belongs_to_pgmq(table_name text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    sql TEXT;
    result BOOLEAN;
BEGIN
  SELECT EXISTS (
    SELECT 1
    FROM pg_depend
    WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pgmq')
    AND objid = (
        SELECT oid
        FROM pg_class
        WHERE relname = table_name
    )
  ) INTO result;
  RETURN result;
END;
$$;
CREATE FUNCTION pgmq._create_fifo_index_if_not_exists(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $_$
DECLARE
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
    index_name TEXT := qtable || '_fifo_idx';
BEGIN
    -- Create GIN index on headers for efficient FIFO key lookups
    EXECUTE FORMAT(
        $QUERY$
        CREATE INDEX IF NOT EXISTS %I ON pgmq.%I USING GIN (headers);
        $QUERY$,
        index_name, qtable
    );
END;
$_$;
CREATE FUNCTION pgmq._ensure_pg_partman_installed() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  IF NOT pgmq._extension_exists('pg_partman') THEN
    RAISE EXCEPTION 'pg_partman is required for partitioned queues';
  END IF;
END;
$$;
CREATE FUNCTION pgmq._extension_exists(extension_name text) RETURNS boolean
    LANGUAGE sql
    AS $$
SELECT EXISTS (
    SELECT 1
    FROM pg_extension
    WHERE extname = extension_name
)
$$;
CREATE FUNCTION pgmq._get_partition_col(partition_interval text) RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
  num INTEGER;
BEGIN
    BEGIN
        num := partition_interval::INTEGER;
        RETURN 'msg_id';
    EXCEPTION
        WHEN others THEN
            RETURN 'enqueued_at';
    END;
END;
$$;
CREATE FUNCTION pgmq._get_pg_partman_major_version() RETURNS integer
    LANGUAGE sql
    AS $$
  SELECT split_part(extversion, '.', 1)::INT
  FROM pg_extension
  WHERE extname = 'pg_partman'
$$;
CREATE FUNCTION pgmq._get_pg_partman_schema() RETURNS text
    LANGUAGE sql
    AS $$
  SELECT
    extnamespace::regnamespace::text
  FROM
    pg_extension
  WHERE
    extname = 'pg_partman';
$$;
CREATE FUNCTION pgmq._send_batch(queue_name text, msgs jsonb[], headers jsonb[], delay timestamp with time zone) RETURNS SETOF bigint
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    sql := FORMAT(
            $QUERY$
        INSERT INTO pgmq.%I (vt, message, headers)
        SELECT $2, unnest($1), unnest(coalesce($3, ARRAY[]::jsonb[]))
        RETURNING msg_id;
        $QUERY$,
            qtable
           );
    RETURN QUERY EXECUTE sql USING msgs, delay, headers;
END;
$_$;
CREATE FUNCTION pgmq._validate_batch_params(msgs jsonb[], headers jsonb[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    -- Validate that msgs is not NULL or empty
    IF msgs IS NULL OR array_length(msgs, 1) IS NULL THEN
        RAISE EXCEPTION 'msgs cannot be NULL or empty';
    END IF;
    -- Validate that headers array length matches msgs array length if headers is provided
    -- Note: array_length returns NULL for empty arrays, so we use COALESCE to treat empty arrays as length 0
    IF headers IS NOT NULL AND COALESCE(array_length(headers, 1), 0) != COALESCE(array_length(msgs, 1), 0) THEN
        RAISE EXCEPTION 'headers array length (%) must match msgs array length (%)',
            COALESCE(array_length(headers, 1), 0), COALESCE(array_length(msgs, 1), 0);
    END IF;
END;
$$;
CREATE FUNCTION pgmq.acquire_queue_lock(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('pgmq.queue_' || queue_name));
END;
$$;
CREATE FUNCTION pgmq.archive(queue_name text, msg_ids bigint[]) RETURNS SETOF bigint
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
    atable TEXT := pgmq.format_table_name(queue_name, 'a');
BEGIN
    sql := FORMAT(
        $QUERY$
        WITH archived AS (
            DELETE FROM pgmq.%I
            WHERE msg_id = ANY($1)
            RETURNING msg_id, vt, read_ct, enqueued_at, last_read_at, message, headers
        )
        INSERT INTO pgmq.%I (msg_id, vt, read_ct, enqueued_at, last_read_at, message, headers)
        SELECT msg_id, vt, read_ct, enqueued_at, last_read_at, message, headers
        FROM archived
        RETURNING msg_id;
        $QUERY$,
        qtable, atable
    );
    RETURN QUERY EXECUTE sql USING msg_ids;
END;
$_$;
CREATE FUNCTION pgmq.archive(queue_name text, msg_id bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    result BIGINT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
    atable TEXT := pgmq.format_table_name(queue_name, 'a');
BEGIN
    sql := FORMAT(
        $QUERY$
        WITH archived AS (
            DELETE FROM pgmq.%I
            WHERE msg_id = $1
            RETURNING msg_id, vt, read_ct, enqueued_at, last_read_at, message, headers
        )
        INSERT INTO pgmq.%I (msg_id, vt, read_ct, enqueued_at, last_read_at, message, headers)
        SELECT msg_id, vt, read_ct, enqueued_at, last_read_at, message, headers
        FROM archived
        RETURNING msg_id;
        $QUERY$,
        qtable, atable
    );
    EXECUTE sql USING msg_id INTO result;
    RETURN NOT (result IS NULL);
END;
$_$;
CREATE FUNCTION pgmq.bind_topic(pattern text, queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pgmq.validate_topic_pattern(pattern);
    IF queue_name IS NULL OR queue_name = '' THEN
        RAISE EXCEPTION 'queue_name cannot be NULL or empty';
    END IF;
    IF NOT EXISTS (SELECT 1 FROM pgmq.meta WHERE meta.queue_name = bind_topic.queue_name) THEN
        RAISE EXCEPTION 'Queue "%" does not exist. Create the queue first using pgmq.create()', queue_name;
    END IF;
    INSERT INTO pgmq.topic_bindings (pattern, queue_name)
    VALUES (pattern, queue_name)
    ON CONFLICT ON CONSTRAINT topic_bindings_unique_pattern_queue DO NOTHING;
END;
$$;
CREATE FUNCTION pgmq.convert_archive_partitioned(table_name text, partition_interval text DEFAULT '10000'::text, retention_interval text DEFAULT '100000'::text, leading_partition integer DEFAULT 10) RETURNS void
    LANGUAGE plpgsql
    AS $_$
DECLARE
  a_table_name TEXT := pgmq.format_table_name(table_name, 'a');
  a_table_name_old TEXT := pgmq.format_table_name(table_name, 'a') || '_old';
  qualified_a_table_name TEXT := format('pgmq.%I', a_table_name);
  partition_col TEXT;
  a_partition_col TEXT;
BEGIN
  PERFORM c.relkind
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = a_table_name
    AND c.relkind = 'p';
  IF FOUND THEN
    RAISE NOTICE 'Table %s is already partitioned', a_table_name;
    RETURN;
  END IF;
  PERFORM c.relkind
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = a_table_name
    AND c.relkind = 'r';
  IF NOT FOUND THEN
    RAISE NOTICE 'Table %s does not exists', a_table_name;
    RETURN;
  END IF;
  SELECT pgmq._get_partition_col(partition_interval) INTO partition_col;
  -- For archive tables, use archived_at for time-based partitioning
  IF partition_col = 'enqueued_at' THEN
    a_partition_col := 'archived_at';
  ELSE
    a_partition_col := partition_col;
  END IF;
  EXECUTE 'ALTER TABLE ' || qualified_a_table_name || ' RENAME TO ' || a_table_name_old;
  -- When partitioning by time (archived_at), we need to exclude constraints and indexes
  -- because the existing PRIMARY KEY on msg_id alone is incompatible with partitioning by archived_at.
  -- When partitioning by msg_id, we can keep all constraints including PRIMARY KEY.
  IF a_partition_col = 'archived_at' THEN
    EXECUTE format( 'CREATE TABLE pgmq.%I (LIKE pgmq.%I including defaults including generated including storage including comments) PARTITION BY RANGE (%I)', a_table_name, a_table_name_old, a_partition_col );
  ELSE
    EXECUTE format( 'CREATE TABLE pgmq.%I (LIKE pgmq.%I including all) PARTITION BY RANGE (%I)', a_table_name, a_table_name_old, a_partition_col );
  END IF;
  EXECUTE 'ALTER INDEX pgmq.archived_at_idx_' || table_name || ' RENAME TO archived_at_idx_' || table_name || '_old';
  EXECUTE 'CREATE INDEX archived_at_idx_'|| table_name || ' ON ' || qualified_a_table_name ||'(archived_at)';
  -- https://github.com/pgpartman/pg_partman/blob/master/doc/pg_partman.md
  -- p_parent_table - the existing parent table. MUST be schema qualified, even if in public schema.
  EXECUTE FORMAT(
    $QUERY$
    SELECT %I.create_parent(
      p_parent_table := %L,
      p_control := %L,
      p_interval := %L,
      p_type := case
        when pgmq._get_pg_partman_major_version() = 5 then 'range'
        else 'native'
      end
    )
    $QUERY$,
    pgmq._get_pg_partman_schema(),
    qualified_a_table_name,
    a_partition_col,
    partition_interval
  );
  EXECUTE FORMAT(
    $QUERY$
    UPDATE %I.part_config
    SET
      retention = %L,
      retention_keep_table = false,
      retention_keep_index = false,
      infinite_time_partitions = true
    WHERE
      parent_table = %L;
    $QUERY$,
    pgmq._get_pg_partman_schema(),
    retention_interval,
    qualified_a_table_name
  );
END;
$_$;
CREATE FUNCTION pgmq."create"(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pgmq.create_non_partitioned(queue_name);
END;
$$;
CREATE FUNCTION pgmq.create_fifo_index(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pgmq._create_fifo_index_if_not_exists(queue_name);
END;
$$;
CREATE FUNCTION pgmq.create_fifo_indexes_all() RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    queue_record RECORD;
BEGIN
    FOR queue_record IN SELECT queue_name FROM pgmq.meta LOOP
        PERFORM pgmq.create_fifo_index(queue_record.queue_name);
    END LOOP;
END;
$$;
CREATE FUNCTION pgmq.create_non_partitioned(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $_$
DECLARE
  qtable TEXT := pgmq.format_table_name(queue_name, 'q');
  qtable_seq TEXT := qtable || '_msg_id_seq';
  atable TEXT := pgmq.format_table_name(queue_name, 'a');
BEGIN
  PERFORM pgmq.validate_queue_name(queue_name);
  PERFORM pgmq.acquire_queue_lock(queue_name);
  EXECUTE FORMAT(
    $QUERY$
    CREATE TABLE IF NOT EXISTS pgmq.%I (
        msg_id BIGINT PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
        read_ct INT DEFAULT 0 NOT NULL,
        enqueued_at TIMESTAMP WITH TIME ZONE DEFAULT now() NOT NULL,
        last_read_at TIMESTAMP WITH TIME ZONE,
        vt TIMESTAMP WITH TIME ZONE NOT NULL,
        message JSONB,
        headers JSONB
    )
    $QUERY$,
    qtable
  );
  EXECUTE FORMAT(
    $QUERY$
    CREATE TABLE IF NOT EXISTS pgmq.%I (
      msg_id BIGINT PRIMARY KEY,
      read_ct INT DEFAULT 0 NOT NULL,
      enqueued_at TIMESTAMP WITH TIME ZONE DEFAULT now() NOT NULL,
      last_read_at TIMESTAMP WITH TIME ZONE,
      archived_at TIMESTAMP WITH TIME ZONE DEFAULT now() NOT NULL,
      vt TIMESTAMP WITH TIME ZONE NOT NULL,
      message JSONB,
      headers JSONB
    );
    $QUERY$,
    atable
  );
  EXECUTE FORMAT(
    $QUERY$
    CREATE INDEX IF NOT EXISTS %I ON pgmq.%I (vt ASC);
    $QUERY$,
    qtable || '_vt_idx', qtable
  );
  EXECUTE FORMAT(
    $QUERY$
    CREATE INDEX IF NOT EXISTS %I ON pgmq.%I (archived_at);
    $QUERY$,
    'archived_at_idx_' || queue_name, atable
  );
  EXECUTE FORMAT(
    $QUERY$
    INSERT INTO pgmq.meta (queue_name, is_partitioned, is_unlogged)
    VALUES (%L, false, false)
    ON CONFLICT
    DO NOTHING;
    $QUERY$,
    queue_name
  );
END;
$_$;
CREATE FUNCTION pgmq.create_partitioned(queue_name text, partition_interval text DEFAULT '10000'::text, retention_interval text DEFAULT '100000'::text, premake integer DEFAULT 4) RETURNS void
    LANGUAGE plpgsql
    AS $_$
DECLARE
  partition_col TEXT;
  a_partition_col TEXT;
  qtable TEXT := pgmq.format_table_name(queue_name, 'q');
  qtable_seq TEXT := qtable || '_msg_id_seq';
  atable TEXT := pgmq.format_table_name(queue_name, 'a');
  fq_qtable TEXT := 'pgmq.' || qtable;
  fq_atable TEXT := 'pgmq.' || atable;
BEGIN
  PERFORM pgmq.validate_queue_name(queue_name);
  PERFORM pgmq.acquire_queue_lock(queue_name);
  PERFORM pgmq._ensure_pg_partman_installed();
  IF premake < 1 THEN
    RAISE EXCEPTION 'premake must be at least 1, got %', premake;
  END IF;
  SELECT pgmq._get_partition_col(partition_interval) INTO partition_col;
  EXECUTE FORMAT(
    $QUERY$
    CREATE TABLE IF NOT EXISTS pgmq.%I (
        msg_id BIGINT GENERATED BY DEFAULT AS IDENTITY,
        read_ct INT DEFAULT 0 NOT NULL,
        enqueued_at TIMESTAMP WITH TIME ZONE DEFAULT now() NOT NULL,
        last_read_at TIMESTAMP WITH TIME ZONE,
        vt TIMESTAMP WITH TIME ZONE NOT NULL,
        message JSONB,
        headers JSONB
    ) PARTITION BY RANGE (%I)
    $QUERY$,
    qtable, partition_col
  );
  -- https://github.com/pgpartman/pg_partman/blob/master/doc/pg_partman.md
  -- p_parent_table - the existing parent table. MUST be schema qualified, even if in public schema.
  EXECUTE FORMAT(
    $QUERY$
    SELECT %I.create_parent(
      p_parent_table := %L,
      p_control := %L,
      p_interval := %L,
      p_premake := %s,
      p_type := case
        when pgmq._get_pg_partman_major_version() = 5 then 'range'
        else 'native'
      end
    )
    $QUERY$,
    pgmq._get_pg_partman_schema(),
    fq_qtable,
    partition_col,
    partition_interval,
    premake
  );
  EXECUTE FORMAT(
    $QUERY$
    CREATE INDEX IF NOT EXISTS %I ON pgmq.%I (%I);
    $QUERY$,
    qtable || '_part_idx', qtable, partition_col
  );
  EXECUTE FORMAT(
    $QUERY$
    UPDATE %I.part_config
    SET
        retention = %L,
        retention_keep_table = false,
        retention_keep_index = true,
        automatic_maintenance = 'on'
    WHERE parent_table = %L;
    $QUERY$,
    pgmq._get_pg_partman_schema(),
    retention_interval,
    'pgmq.' || qtable
  );
  EXECUTE FORMAT(
    $QUERY$
    INSERT INTO pgmq.meta (queue_name, is_partitioned, is_unlogged)
    VALUES (%L, true, false)
    ON CONFLICT
    DO NOTHING;
    $QUERY$,
    queue_name
  );
  IF partition_col = 'enqueued_at' THEN
    a_partition_col := 'archived_at';
  ELSE
    a_partition_col := partition_col;
  END IF;
  EXECUTE FORMAT(
    $QUERY$
    CREATE TABLE IF NOT EXISTS pgmq.%I (
      msg_id BIGINT NOT NULL,
      read_ct INT DEFAULT 0 NOT NULL,
      enqueued_at TIMESTAMP WITH TIME ZONE DEFAULT now() NOT NULL,
      last_read_at TIMESTAMP WITH TIME ZONE,
      archived_at TIMESTAMP WITH TIME ZONE DEFAULT now() NOT NULL,
      vt TIMESTAMP WITH TIME ZONE NOT NULL,
      message JSONB,
      headers JSONB
    ) PARTITION BY RANGE (%I);
    $QUERY$,
    atable, a_partition_col
  );
  -- https://github.com/pgpartman/pg_partman/blob/master/doc/pg_partman.md
  -- p_parent_table - the existing parent table. MUST be schema qualified, even if in public schema.
  EXECUTE FORMAT(
    $QUERY$
    SELECT %I.create_parent(
      p_parent_table := %L,
      p_control := %L,
      p_interval := %L,
      p_premake := %s,
      p_type := case
        when pgmq._get_pg_partman_major_version() = 5 then 'range'
        else 'native'
      end
    )
    $QUERY$,
    pgmq._get_pg_partman_schema(),
    fq_atable,
    a_partition_col,
    partition_interval,
    premake
  );
  EXECUTE FORMAT(
    $QUERY$
    UPDATE %I.part_config
    SET
        retention = %L,
        retention_keep_table = false,
        retention_keep_index = true,
        automatic_maintenance = 'on'
    WHERE parent_table = %L;
    $QUERY$,
    pgmq._get_pg_partman_schema(),
    retention_interval,
    'pgmq.' || atable
  );
  EXECUTE FORMAT(
    $QUERY$
    CREATE INDEX IF NOT EXISTS %I ON pgmq.%I (archived_at);
    $QUERY$,
    'archived_at_idx_' || queue_name, atable
  );
END;
$_$;
CREATE FUNCTION pgmq.create_unlogged(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $_$
DECLARE
  qtable TEXT := pgmq.format_table_name(queue_name, 'q');
  qtable_seq TEXT := qtable || '_msg_id_seq';
  atable TEXT := pgmq.format_table_name(queue_name, 'a');
BEGIN
  PERFORM pgmq.validate_queue_name(queue_name);
  PERFORM pgmq.acquire_queue_lock(queue_name);
  EXECUTE FORMAT(
    $QUERY$
    CREATE UNLOGGED TABLE IF NOT EXISTS pgmq.%I (
        msg_id BIGINT PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
        read_ct INT DEFAULT 0 NOT NULL,
        enqueued_at TIMESTAMP WITH TIME ZONE DEFAULT now() NOT NULL,
        last_read_at TIMESTAMP WITH TIME ZONE,
        vt TIMESTAMP WITH TIME ZONE NOT NULL,
        message JSONB,
        headers JSONB
    )
    $QUERY$,
    qtable
  );
  EXECUTE FORMAT(
    $QUERY$
    CREATE TABLE IF NOT EXISTS pgmq.%I (
      msg_id BIGINT PRIMARY KEY,
      read_ct INT DEFAULT 0 NOT NULL,
      enqueued_at TIMESTAMP WITH TIME ZONE DEFAULT now() NOT NULL,
      last_read_at TIMESTAMP WITH TIME ZONE,
      archived_at TIMESTAMP WITH TIME ZONE DEFAULT now() NOT NULL,
      vt TIMESTAMP WITH TIME ZONE NOT NULL,
      message JSONB,
      headers JSONB
    );
    $QUERY$,
    atable
  );
  EXECUTE FORMAT(
    $QUERY$
    CREATE INDEX IF NOT EXISTS %I ON pgmq.%I (vt ASC);
    $QUERY$,
    qtable || '_vt_idx', qtable
  );
  EXECUTE FORMAT(
    $QUERY$
    CREATE INDEX IF NOT EXISTS %I ON pgmq.%I (archived_at);
    $QUERY$,
    'archived_at_idx_' || queue_name, atable
  );
  EXECUTE FORMAT(
    $QUERY$
    INSERT INTO pgmq.meta (queue_name, is_partitioned, is_unlogged)
    VALUES (%L, false, true)
    ON CONFLICT
    DO NOTHING;
    $QUERY$,
    queue_name
  );
END;
$_$;
CREATE FUNCTION pgmq.delete(queue_name text, msg_ids bigint[]) RETURNS SETOF bigint
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    sql := FORMAT(
        $QUERY$
        DELETE FROM pgmq.%I
        WHERE msg_id = ANY($1)
        RETURNING msg_id
        $QUERY$,
        qtable
    );
    RETURN QUERY EXECUTE sql USING msg_ids;
END;
$_$;
CREATE FUNCTION pgmq.delete(queue_name text, msg_id bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    result BIGINT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    sql := FORMAT(
        $QUERY$
        DELETE FROM pgmq.%I
        WHERE msg_id = $1
        RETURNING msg_id
        $QUERY$,
        qtable
    );
    EXECUTE sql USING msg_id INTO result;
    RETURN NOT (result IS NULL);
END;
$_$;
CREATE FUNCTION pgmq.detach_archive(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
  atable TEXT := pgmq.format_table_name(queue_name, 'a');
BEGIN
  RAISE WARNING 'detach_archive(queue_name) is deprecated and is a no-op. It will be removed in PGMQ v2.0. Archive tables are no longer member objects.';
END
$$;
CREATE FUNCTION pgmq.disable_notify_insert(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $_$
DECLARE
  qtable TEXT := pgmq.format_table_name(queue_name, 'q');
  v_queue_name TEXT := queue_name;
BEGIN
  EXECUTE FORMAT(
    $QUERY$
    DROP TRIGGER IF EXISTS trigger_notify_queue_insert_listeners ON pgmq.%I;
    $QUERY$,
    qtable
  );
  DELETE FROM pgmq.notify_insert_throttle nit WHERE nit.queue_name = v_queue_name;
END;
$_$;
CREATE FUNCTION pgmq.drop_queue(queue_name text) RETURNS boolean
    LANGUAGE plpgsql
    AS $_$
DECLARE
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
    qtable_seq TEXT := qtable || '_msg_id_seq';
    fq_qtable TEXT := 'pgmq.' || qtable;
    atable TEXT := pgmq.format_table_name(queue_name, 'a');
    fq_atable TEXT := 'pgmq.' || atable;
    partitioned BOOLEAN;
BEGIN
    PERFORM pgmq.acquire_queue_lock(queue_name);
    EXECUTE FORMAT(
        $QUERY$
        SELECT is_partitioned FROM pgmq.meta WHERE queue_name = %L
        $QUERY$,
        queue_name
    ) INTO partitioned;
    -- check if the queue exists
    IF NOT EXISTS (
        SELECT 1
        FROM information_schema.tables
        WHERE table_name = qtable and table_schema = 'pgmq'
    ) THEN
        RAISE NOTICE 'pgmq queue `%` does not exist', queue_name;
        RETURN FALSE;
    END IF;
    EXECUTE FORMAT(
        $QUERY$
        DROP TABLE IF EXISTS pgmq.%I
        $QUERY$,
        qtable
    );
    EXECUTE FORMAT(
        $QUERY$
        DROP TABLE IF EXISTS pgmq.%I
        $QUERY$,
        atable
    );
     IF EXISTS (
          SELECT 1
          FROM information_schema.tables
          WHERE table_name = 'meta' and table_schema = 'pgmq'
     ) THEN
        EXECUTE FORMAT(
            $QUERY$
            DELETE FROM pgmq.meta WHERE queue_name = %L
            $QUERY$,
            queue_name
        );
     END IF;
     IF partitioned THEN
        EXECUTE FORMAT(
          $QUERY$
          DELETE FROM %I.part_config where parent_table in (%L, %L)
          $QUERY$,
          pgmq._get_pg_partman_schema(), fq_qtable, fq_atable
        );
     END IF;
    RETURN TRUE;
END;
$_$;
CREATE FUNCTION pgmq.drop_queue(queue_name text, partitioned boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
    fq_qtable TEXT := 'pgmq.' || qtable;
    atable TEXT := pgmq.format_table_name(queue_name, 'a');
    fq_atable TEXT := 'pgmq.' || atable;
BEGIN
    RAISE WARNING 'drop_queue(queue_name, partitioned) is deprecated and will be removed in PGMQ v2.0. Use drop_queue(queue_name) instead';
    PERFORM pgmq.drop_queue(queue_name);
    RETURN TRUE;
END;
$$;
CREATE FUNCTION pgmq.enable_notify_insert(queue_name text, throttle_interval_ms integer DEFAULT 250) RETURNS void
    LANGUAGE plpgsql
    AS $_$
DECLARE
  qtable TEXT := pgmq.format_table_name(queue_name, 'q');
  v_queue_name TEXT := queue_name;
  v_throttle_interval_ms INTEGER := throttle_interval_ms;
BEGIN
  -- Validate that throttle_interval_ms is non-negative
  IF v_throttle_interval_ms < 0 THEN
    RAISE EXCEPTION 'throttle_interval_ms must be non-negative';
  END IF;
  -- Validate that the queue table exists
  IF NOT EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = 'pgmq' AND table_name = qtable) THEN
    RAISE EXCEPTION 'Queue "%" does not exist. Create it first using pgmq.create()', v_queue_name;
  END IF;
  PERFORM pgmq.disable_notify_insert(v_queue_name);
  INSERT INTO pgmq.notify_insert_throttle (queue_name, throttle_interval_ms)
  VALUES (v_queue_name, v_throttle_interval_ms)
  ON CONFLICT ON CONSTRAINT notify_insert_throttle_queue_name_key DO UPDATE
      SET throttle_interval_ms = EXCLUDED.throttle_interval_ms,
          last_notified_at = to_timestamp(0);
  EXECUTE FORMAT(
    $QUERY$
    CREATE CONSTRAINT TRIGGER trigger_notify_queue_insert_listeners
    AFTER INSERT ON pgmq.%I
    DEFERRABLE FOR EACH ROW
    EXECUTE PROCEDURE pgmq.notify_queue_listeners()
    $QUERY$,
    qtable
  );
END;
$_$;
CREATE FUNCTION pgmq.format_table_name(queue_name text, prefix text) RETURNS text
    LANGUAGE plpgsql
    AS $_$
BEGIN
    IF queue_name ~ '\$|;|--|'''
    THEN
        RAISE EXCEPTION 'queue name contains invalid characters: $, ;, --, or \''';
    END IF;
    RETURN lower(prefix || '_' || queue_name);
END;
$_$;
CREATE FUNCTION pgmq.list_notify_insert_throttles() RETURNS TABLE(queue_name text, throttle_interval_ms integer, last_notified_at timestamp with time zone)
    LANGUAGE sql STABLE
    AS $$
    SELECT queue_name, throttle_interval_ms, last_notified_at
    FROM pgmq.notify_insert_throttle
    ORDER BY queue_name;
$$;
CREATE FUNCTION pgmq.list_queues() RETURNS SETOF pgmq.queue_record
    LANGUAGE plpgsql
    AS $$
BEGIN
  RETURN QUERY SELECT * FROM pgmq.meta;
END
$$;
CREATE FUNCTION pgmq.list_topic_bindings() RETURNS TABLE(pattern text, queue_name text, bound_at timestamp with time zone, compiled_regex text)
    LANGUAGE sql STABLE
    AS $$
    SELECT pattern, queue_name, bound_at, compiled_regex
    FROM pgmq.topic_bindings
    ORDER BY bound_at DESC, pattern, queue_name;
$$;
CREATE FUNCTION pgmq.list_topic_bindings(queue_name text) RETURNS TABLE(pattern text, queue_name text, bound_at timestamp with time zone, compiled_regex text)
    LANGUAGE sql STABLE
    AS $$
    SELECT pattern, tb.queue_name, bound_at, compiled_regex
    FROM pgmq.topic_bindings tb
    WHERE tb.queue_name = list_topic_bindings.queue_name
    ORDER BY bound_at DESC, pattern;
$$;
CREATE FUNCTION pgmq.metrics(queue_name text) RETURNS pgmq.metrics_result
    LANGUAGE plpgsql
    AS $_$
DECLARE
    result_row pgmq.metrics_result;
    query TEXT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
    q_default_partition TEXT := qtable || '_default';
    a_default_partition TEXT := pgmq.format_table_name(queue_name, 'a') || '_default';
    default_partition_length BIGINT;
BEGIN
    -- Only partitioned queues have default partitions. Messages in them have no
    -- partition of their own, which means pg_partman maintenance is failing for
    -- this queue; a non-zero value here is the signal to act on. The planner's
    -- estimate is used so that a large spill does not slow down every scrape.
    IF to_regclass(FORMAT('pgmq.%I', q_default_partition)) IS NOT NULL THEN
        SELECT COALESCE(SUM(GREATEST(c.reltuples, 0))::bigint, 0)
        INTO default_partition_length
        FROM pg_class c
        WHERE c.oid IN (
            to_regclass(FORMAT('pgmq.%I', q_default_partition)),
            to_regclass(FORMAT('pgmq.%I', a_default_partition))
        );
    END IF;
    query := FORMAT(
        $QUERY$
        WITH q_summary AS (
            SELECT
                count(*) as queue_length,
                count(CASE WHEN vt <= NOW() THEN 1 END) as queue_visible_length,
                EXTRACT(epoch FROM (NOW() - max(enqueued_at)))::int as newest_msg_age_sec,
                EXTRACT(epoch FROM (NOW() - min(enqueued_at)))::int as oldest_msg_age_sec,
                NOW() as scrape_time
            FROM pgmq.%I
        ),
        all_metrics AS (
            SELECT CASE
                WHEN is_called THEN last_value ELSE 0
                END as total_messages
            FROM pgmq.%I
        )
        SELECT
            %L as queue_name,
            q_summary.queue_length,
            q_summary.newest_msg_age_sec,
            q_summary.oldest_msg_age_sec,
            all_metrics.total_messages,
            q_summary.scrape_time,
            q_summary.queue_visible_length,
            %L::bigint as default_partition_length
        FROM q_summary, all_metrics
        $QUERY$,
        qtable, qtable || '_msg_id_seq', queue_name, default_partition_length
    );
    EXECUTE query INTO result_row;
    RETURN result_row;
END;
$_$;
CREATE FUNCTION pgmq.metrics_all() RETURNS SETOF pgmq.metrics_result
    LANGUAGE plpgsql
    AS $$
DECLARE
    row_name RECORD;
    result_row pgmq.metrics_result;
BEGIN
    FOR row_name IN SELECT queue_name FROM pgmq.meta LOOP
        result_row := pgmq.metrics(row_name.queue_name);
        RETURN NEXT result_row;
    END LOOP;
END;
$$;
CREATE FUNCTION pgmq.notify_queue_listeners() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
  queue_name_extracted TEXT; -- Queue name extracted from trigger table name
  updated_count        INTEGER; -- Number of rows updated (0 or 1)
BEGIN
  queue_name_extracted := substring(TG_TABLE_NAME from 3);
  UPDATE pgmq.notify_insert_throttle
  SET last_notified_at = clock_timestamp()
  WHERE queue_name = queue_name_extracted
    AND (
      throttle_interval_ms = 0 -- No throttling configured
          OR clock_timestamp() - last_notified_at >=
             (throttle_interval_ms * INTERVAL '1 millisecond') -- Throttle interval has elapsed
    );
  -- Check how many rows were updated (will be 0 or 1)
  GET DIAGNOSTICS updated_count = ROW_COUNT;
  IF updated_count > 0 THEN
    PERFORM PG_NOTIFY('pgmq.' || TG_TABLE_NAME || '.' || TG_OP, NULL);
  END IF;
RETURN NEW;
END;
$$;
CREATE FUNCTION pgmq.pop(queue_name text, qty integer DEFAULT 1) RETURNS SETOF pgmq.message_record
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    result pgmq.message_record;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    sql := FORMAT(
        $QUERY$
        WITH cte AS
            (
                SELECT msg_id
                FROM pgmq.%I
                WHERE vt <= clock_timestamp()
                ORDER BY msg_id ASC
                LIMIT $1
                FOR UPDATE SKIP LOCKED
            )
        DELETE from pgmq.%I
        WHERE msg_id IN (select msg_id from cte)
        RETURNING msg_id, read_ct, enqueued_at, last_read_at, vt, message, headers;
        $QUERY$,
        qtable, qtable
    );
    RETURN QUERY EXECUTE sql USING qty;
END;
$_$;
CREATE FUNCTION pgmq.purge_queue(queue_name text) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
  deleted_count INTEGER;
  qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
  -- Get the row count before truncating
  EXECUTE format('SELECT count(*) FROM pgmq.%I', qtable) INTO deleted_count;
  -- Use TRUNCATE for better performance on large tables
  EXECUTE format('TRUNCATE TABLE pgmq.%I', qtable);
  -- Return the number of purged rows
  RETURN deleted_count;
END
$$;
CREATE FUNCTION pgmq.read(queue_name text, vt integer, qty integer, conditional jsonb DEFAULT '{}'::jsonb) RETURNS SETOF pgmq.message_record
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    sql := FORMAT(
        $QUERY$
        WITH cte AS
        (
            SELECT msg_id
            FROM pgmq.%I
            WHERE vt <= clock_timestamp() AND CASE
                WHEN %L != '{}'::jsonb THEN (message @> %2$L)::integer
                ELSE 1
            END = 1
            ORDER BY msg_id ASC
            LIMIT $1
            FOR UPDATE SKIP LOCKED
        )
        UPDATE pgmq.%I m
        SET
            last_read_at = clock_timestamp(),
            vt = clock_timestamp() + %L,
            read_ct = read_ct + 1
        FROM cte
        WHERE m.msg_id = cte.msg_id
        RETURNING m.msg_id, m.read_ct, m.enqueued_at, m.last_read_at, m.vt, m.message, m.headers;
        $QUERY$,
        qtable, conditional, qtable, make_interval(secs => vt)
    );
    RETURN QUERY EXECUTE sql USING qty;
END;
$_$;
CREATE FUNCTION pgmq.read_grouped(queue_name text, vt integer, qty integer) RETURNS SETOF pgmq.message_record
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    sql := FORMAT(
        $QUERY$
        WITH fifo_groups AS (
            -- Find the minimum msg_id for each FIFO group that's ready to be processed
            SELECT
                COALESCE(headers->>'x-pgmq-group', '_default_fifo_group') as fifo_key,
                MIN(msg_id) as min_msg_id
            FROM pgmq.%I
            WHERE vt <= clock_timestamp()
            GROUP BY COALESCE(headers->>'x-pgmq-group', '_default_fifo_group')
        ),
        locked_groups AS (
            -- Lock the first available message in each FIFO group
            SELECT
                m.msg_id,
                fg.fifo_key
            FROM pgmq.%I m
            INNER JOIN fifo_groups fg ON
                COALESCE(m.headers->>'x-pgmq-group', '_default_fifo_group') = fg.fifo_key
                AND m.msg_id = fg.min_msg_id
            WHERE m.vt <= clock_timestamp()
            ORDER BY m.msg_id ASC
            FOR UPDATE SKIP LOCKED
        ),
        group_priorities AS (
            -- Assign priority to groups based on their oldest message
            SELECT
                fifo_key,
                msg_id as min_msg_id,
                ROW_NUMBER() OVER (ORDER BY msg_id) as group_priority
            FROM locked_groups
        ),
        filtered_groups as (
            SELECT * FROM group_priorities gp
            WHERE NOT EXISTS (
                -- Ensure no earlier message in this group is currently being processed
                SELECT 1
                FROM pgmq.%I m2
                WHERE COALESCE(m2.headers->>'x-pgmq-group', '_default_fifo_group') = gp.fifo_key
                AND m2.vt > clock_timestamp()
                AND m2.msg_id < gp.min_msg_id
            )
        ),
        available_messages as (
            SELECT gp.fifo_key, t.msg_id,gp.group_priority,
                ROW_NUMBER() OVER (PARTITION BY gp.fifo_key ORDER BY t.msg_id) as msg_rank_in_group
            FROM filtered_groups gp
            CROSS JOIN LATERAL (
                SELECT *
                FROM pgmq.%I t
                WHERE COALESCE(t.headers->>'x-pgmq-group', '_default_fifo_group') = gp.fifo_key
                AND t.vt <= clock_timestamp()
                ORDER BY msg_id
                LIMIT $1  -- tip to limit query impact, we know we need at most qty in each group
            ) t
            ORDER BY gp.group_priority
        ),
        batch_selection AS (
            -- Select messages to fill batch, prioritizing earliest group
            SELECT
                msg_id,
                ROW_NUMBER() OVER (ORDER BY group_priority, msg_rank_in_group) as overall_rank
            FROM available_messages
        ),
        selected_messages AS (
            -- Limit to requested quantity
            SELECT msg_id
            FROM batch_selection
            WHERE overall_rank <= $1
            ORDER BY msg_id
            FOR UPDATE SKIP LOCKED
        )
        UPDATE pgmq.%I m
        SET
            vt = clock_timestamp() + %L,
            read_ct = read_ct + 1,
            last_read_at = clock_timestamp()
        FROM selected_messages sm
        WHERE m.msg_id = sm.msg_id
        RETURNING m.msg_id, m.read_ct, m.enqueued_at, m.last_read_at, m.vt, m.message, m.headers;
        $QUERY$,
        qtable, qtable, qtable, qtable, qtable, make_interval(secs => vt)
    );
    RETURN QUERY EXECUTE sql USING qty;
END;
$_$;
CREATE FUNCTION pgmq.read_grouped_head(queue_name text, vt integer, qty integer) RETURNS SETOF pgmq.message_record
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    sql := FORMAT(
        $QUERY$
        WITH fifo_groups AS (
            -- Determine the absolute head (oldest) message id per FIFO group, regardless of visibility
            SELECT
                COALESCE(headers->>'x-pgmq-group', '_default_fifo_group') AS fifo_key,
                MIN(msg_id) AS head_msg_id
            FROM pgmq.%1$I
            GROUP BY COALESCE(headers->>'x-pgmq-group', '_default_fifo_group')
        ),
        selected_messages AS (
            -- Take at most 1 message per group
            SELECT g.head_msg_id msg_id
            FROM fifo_groups g
            JOIN pgmq.%1$I q ON q.msg_id = g.head_msg_id
	        WHERE q.vt <= clock_timestamp()
            ORDER BY q.msg_id
            LIMIT $1
            FOR UPDATE SKIP LOCKED
        )
        UPDATE pgmq.%1$I m
        SET
            vt = clock_timestamp() + %2$L,
            read_ct = read_ct + 1,
            last_read_at = clock_timestamp()
        FROM selected_messages sm
        WHERE m.msg_id = sm.msg_id
        RETURNING m.msg_id, m.read_ct, m.enqueued_at, m.last_read_at, m.vt, m.message, m.headers;
        $QUERY$,
        qtable, make_interval(secs => vt)
    );
    RETURN QUERY EXECUTE sql USING qty;
END;
$_$;
CREATE FUNCTION pgmq.read_grouped_head_with_poll(queue_name text, vt integer, qty integer, max_poll_seconds integer DEFAULT 5, poll_interval_ms integer DEFAULT 100) RETURNS SETOF pgmq.message_record
    LANGUAGE plpgsql
    AS $$
DECLARE
    r pgmq.message_record;
    stop_at TIMESTAMPTZ;
BEGIN
    stop_at := clock_timestamp() + make_interval(secs => max_poll_seconds);
    LOOP
      IF clock_timestamp() >= stop_at THEN
        RETURN;
      END IF;
      FOR r IN
        SELECT * FROM pgmq.read_grouped_head(queue_name, vt, qty)
      LOOP
        RETURN NEXT r;
      END LOOP;
      IF FOUND THEN
        RETURN;
      ELSE
        PERFORM pg_sleep(poll_interval_ms::numeric / 1000);
      END IF;
    END LOOP;
END;
$$;
CREATE FUNCTION pgmq.read_grouped_rr(queue_name text, vt integer, qty integer) RETURNS SETOF pgmq.message_record
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    sql := FORMAT(
        $QUERY$
        WITH fifo_groups AS (
            -- Determine the absolute head (oldest) message id per FIFO group, regardless of visibility
            SELECT
                COALESCE(headers->>'x-pgmq-group', '_default_fifo_group') AS fifo_key,
                MIN(msg_id) AS head_msg_id
            FROM pgmq.%1$I
            GROUP BY COALESCE(headers->>'x-pgmq-group', '_default_fifo_group')
        ),
        eligible_groups AS (
            -- Only groups whose head message is currently visible
            -- Acquire a transaction-level advisory lock per group to prevent concurrent selection
            SELECT
                g.fifo_key,
                g.head_msg_id,
                ROW_NUMBER() OVER (ORDER BY g.head_msg_id) AS group_priority
            FROM fifo_groups g
            JOIN pgmq.%2$I h ON h.msg_id = g.head_msg_id
            WHERE h.vt <= clock_timestamp()
              AND pg_try_advisory_xact_lock(pg_catalog.hashtextextended(g.fifo_key, 0))
        ),
        available_messages AS (
            -- All currently visible messages starting at the head for each eligible group
            SELECT
                m.msg_id,
                eg.group_priority,
                ROW_NUMBER() OVER (
                    PARTITION BY eg.fifo_key
                    ORDER BY m.msg_id
                ) AS msg_rank_in_group
            FROM pgmq.%3$I m
            JOIN eligible_groups eg
              ON COALESCE(m.headers->>'x-pgmq-group', '_default_fifo_group') = eg.fifo_key
            WHERE m.vt <= clock_timestamp()
              AND m.msg_id >= eg.head_msg_id
        ),
        ordered_messages AS (
            -- Layered round-robin: take rank 1 of all groups by group_priority, then rank 2, etc.
            -- Assign selection order before locking
            SELECT msg_id, ROW_NUMBER() OVER (ORDER BY msg_rank_in_group, group_priority) as selection_order
            FROM available_messages
        ),
        selected_messages AS (
            -- Lock the messages in the correct order, preserving selection_order
            SELECT om.msg_id, om.selection_order
            FROM ordered_messages om
            JOIN pgmq.%4$I m ON m.msg_id = om.msg_id
            WHERE om.selection_order <= $1
            ORDER BY om.selection_order
            FOR UPDATE OF m SKIP LOCKED
        ),
        updated_messages AS (
            UPDATE pgmq.%5$I m
            SET
                vt = clock_timestamp() + %6$L,
                read_ct = read_ct + 1,
                last_read_at = clock_timestamp()
            FROM selected_messages sm
            WHERE m.msg_id = sm.msg_id
              AND m.vt <= clock_timestamp() -- final guard to avoid duplicate reads under races
            RETURNING m.msg_id, m.read_ct, m.enqueued_at, m.last_read_at, m.vt, m.message, m.headers, sm.selection_order
        )
        SELECT msg_id, read_ct, enqueued_at, last_read_at, vt, message, headers
        FROM updated_messages
        ORDER BY selection_order;
        $QUERY$,
        qtable, qtable, qtable, qtable, qtable, make_interval(secs => vt)
    );
    RETURN QUERY EXECUTE sql USING qty;
END;
$_$;
CREATE FUNCTION pgmq.read_grouped_rr_with_poll(queue_name text, vt integer, qty integer, max_poll_seconds integer DEFAULT 5, poll_interval_ms integer DEFAULT 100) RETURNS SETOF pgmq.message_record
    LANGUAGE plpgsql
    AS $$
DECLARE
    r pgmq.message_record;
    stop_at TIMESTAMP;
BEGIN
    stop_at := clock_timestamp() + make_interval(secs => max_poll_seconds);
    LOOP
      IF (SELECT clock_timestamp() >= stop_at) THEN
        RETURN;
      END IF;
      FOR r IN
        SELECT * FROM pgmq.read_grouped_rr(queue_name, vt, qty)
      LOOP
        RETURN NEXT r;
      END LOOP;
      IF FOUND THEN
        RETURN;
      ELSE
        PERFORM pg_sleep(poll_interval_ms::numeric / 1000);
      END IF;
    END LOOP;
END;
$$;
CREATE FUNCTION pgmq.read_grouped_with_poll(queue_name text, vt integer, qty integer, max_poll_seconds integer DEFAULT 5, poll_interval_ms integer DEFAULT 100) RETURNS SETOF pgmq.message_record
    LANGUAGE plpgsql
    AS $$
DECLARE
    r pgmq.message_record;
    stop_at TIMESTAMP;
BEGIN
    stop_at := clock_timestamp() + make_interval(secs => max_poll_seconds);
    LOOP
      IF (SELECT clock_timestamp() >= stop_at) THEN
        RETURN;
      END IF;
      FOR r IN
        SELECT * FROM pgmq.read_grouped(queue_name, vt, qty)
      LOOP
        RETURN NEXT r;
      END LOOP;
      IF FOUND THEN
        RETURN;
      ELSE
        PERFORM pg_sleep(poll_interval_ms::numeric / 1000);
      END IF;
    END LOOP;
END;
$$;
CREATE FUNCTION pgmq.read_with_poll(queue_name text, vt integer, qty integer, max_poll_seconds integer DEFAULT 5, poll_interval_ms integer DEFAULT 100, conditional jsonb DEFAULT '{}'::jsonb) RETURNS SETOF pgmq.message_record
    LANGUAGE plpgsql
    AS $_$
DECLARE
    r pgmq.message_record;
    stop_at TIMESTAMP;
    sql TEXT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    stop_at := clock_timestamp() + make_interval(secs => max_poll_seconds);
    LOOP
      IF (SELECT clock_timestamp() >= stop_at) THEN
        RETURN;
      END IF;
      sql := FORMAT(
          $QUERY$
          WITH cte AS
          (
              SELECT msg_id
              FROM pgmq.%I
              WHERE vt <= clock_timestamp() AND CASE
                  WHEN %L != '{}'::jsonb THEN (message @> %2$L)::integer
                  ELSE 1
              END = 1
              ORDER BY msg_id ASC
              LIMIT $1
              FOR UPDATE SKIP LOCKED
          )
          UPDATE pgmq.%I m
          SET
              last_read_at = clock_timestamp(),
              vt = clock_timestamp() + %L,
              read_ct = read_ct + 1
          FROM cte
          WHERE m.msg_id = cte.msg_id
          RETURNING m.msg_id, m.read_ct, m.enqueued_at, m.last_read_at, m.vt, m.message, m.headers;
          $QUERY$,
          qtable, conditional, qtable, make_interval(secs => vt)
      );
      FOR r IN
        EXECUTE sql USING qty
      LOOP
        RETURN NEXT r;
      END LOOP;
      IF FOUND THEN
        RETURN;
      ELSE
        PERFORM pg_sleep(poll_interval_ms::numeric / 1000);
      END IF;
    END LOOP;
END;
$_$;
CREATE FUNCTION pgmq.send(queue_name text, msg jsonb) RETURNS SETOF bigint
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send(queue_name, msg, NULL, clock_timestamp());
$$;
CREATE FUNCTION pgmq.send(queue_name text, msg jsonb, delay integer) RETURNS SETOF bigint
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send(queue_name, msg, NULL, clock_timestamp() + make_interval(secs => delay));
$$;
CREATE FUNCTION pgmq.send(queue_name text, msg jsonb, headers jsonb) RETURNS SETOF bigint
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send(queue_name, msg, headers, clock_timestamp());
$$;
CREATE FUNCTION pgmq.send(queue_name text, msg jsonb, delay timestamp with time zone) RETURNS SETOF bigint
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send(queue_name, msg, NULL, delay);
$$;
CREATE FUNCTION pgmq.send(queue_name text, msg jsonb, headers jsonb, delay integer) RETURNS SETOF bigint
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send(queue_name, msg, headers, clock_timestamp() + make_interval(secs => delay));
$$;
CREATE FUNCTION pgmq.send(queue_name text, msg jsonb, headers jsonb, delay timestamp with time zone) RETURNS SETOF bigint
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    sql := FORMAT(
            $QUERY$
        INSERT INTO pgmq.%I (vt, message, headers)
        VALUES ($2, $1, $3)
        RETURNING msg_id;
        $QUERY$,
            qtable
           );
    RETURN QUERY EXECUTE sql USING msg, delay, headers;
END;
$_$;
CREATE FUNCTION pgmq.send_batch(queue_name text, msgs jsonb[]) RETURNS SETOF bigint
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send_batch(queue_name, msgs, NULL, clock_timestamp());
$$;
CREATE FUNCTION pgmq.send_batch(queue_name text, msgs jsonb[], headers jsonb[]) RETURNS SETOF bigint
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send_batch(queue_name, msgs, headers, clock_timestamp());
$$;
CREATE FUNCTION pgmq.send_batch(queue_name text, msgs jsonb[], delay integer) RETURNS SETOF bigint
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send_batch(queue_name, msgs, NULL, clock_timestamp() + make_interval(secs => delay));
$$;
CREATE FUNCTION pgmq.send_batch(queue_name text, msgs jsonb[], delay timestamp with time zone) RETURNS SETOF bigint
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send_batch(queue_name, msgs, NULL, delay);
$$;
CREATE FUNCTION pgmq.send_batch(queue_name text, msgs jsonb[], headers jsonb[], delay integer) RETURNS SETOF bigint
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send_batch(queue_name, msgs, headers, clock_timestamp() + make_interval(secs => delay));
$$;
CREATE FUNCTION pgmq.send_batch(queue_name text, msgs jsonb[], headers jsonb[], delay timestamp with time zone) RETURNS SETOF bigint
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pgmq._validate_batch_params(msgs, headers);
    RETURN QUERY SELECT * FROM pgmq._send_batch(queue_name, msgs, headers, delay);
END;
$$;
CREATE FUNCTION pgmq.send_batch_topic(routing_key text, msgs jsonb[]) RETURNS TABLE(queue_name text, msg_id bigint)
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send_batch_topic(routing_key, msgs, NULL, clock_timestamp());
$$;
CREATE FUNCTION pgmq.send_batch_topic(routing_key text, msgs jsonb[], headers jsonb[]) RETURNS TABLE(queue_name text, msg_id bigint)
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send_batch_topic(routing_key, msgs, headers, clock_timestamp());
$$;
CREATE FUNCTION pgmq.send_batch_topic(routing_key text, msgs jsonb[], delay integer) RETURNS TABLE(queue_name text, msg_id bigint)
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send_batch_topic(routing_key, msgs, NULL, clock_timestamp() + make_interval(secs => delay));
$$;
CREATE FUNCTION pgmq.send_batch_topic(routing_key text, msgs jsonb[], delay timestamp with time zone) RETURNS TABLE(queue_name text, msg_id bigint)
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send_batch_topic(routing_key, msgs, NULL, delay);
$$;
CREATE FUNCTION pgmq.send_batch_topic(routing_key text, msgs jsonb[], headers jsonb[], delay integer) RETURNS TABLE(queue_name text, msg_id bigint)
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.send_batch_topic(routing_key, msgs, headers, clock_timestamp() + make_interval(secs => delay));
$$;
CREATE FUNCTION pgmq.send_batch_topic(routing_key text, msgs jsonb[], headers jsonb[], delay timestamp with time zone) RETURNS TABLE(queue_name text, msg_id bigint)
    LANGUAGE plpgsql
    AS $$
DECLARE
    b RECORD;
BEGIN
    PERFORM pgmq.validate_routing_key(routing_key);
    -- Validate batch parameters once (not per queue)
    PERFORM pgmq._validate_batch_params(msgs, headers);
    -- Filter matching patterns in SQL for better performance (uses index)
    -- Any failure will rollback the entire transaction
    FOR b IN
        SELECT DISTINCT tb.queue_name
        FROM pgmq.topic_bindings tb
        WHERE routing_key ~ tb.compiled_regex
        ORDER BY tb.queue_name -- Deterministic ordering, deduplicated by queue_name
        LOOP
            -- Use private _send_batch to avoid redundant validation
            RETURN QUERY
            SELECT b.queue_name, batch_result.msg_id
            FROM pgmq._send_batch(b.queue_name, msgs, headers, delay) AS batch_result(msg_id);
        END LOOP;
    RETURN;
END;
$$;
CREATE FUNCTION pgmq.send_topic(routing_key text, msg jsonb) RETURNS integer
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN pgmq.send_topic(routing_key, msg, NULL, 0);
END;
$$;
CREATE FUNCTION pgmq.send_topic(routing_key text, msg jsonb, delay integer) RETURNS integer
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN pgmq.send_topic(routing_key, msg, NULL, delay);
END;
$$;
CREATE FUNCTION pgmq.send_topic(routing_key text, msg jsonb, headers jsonb, delay integer) RETURNS integer
    LANGUAGE plpgsql
    AS $$
DECLARE
    b             RECORD;
    matched_count integer := 0;
BEGIN
    PERFORM pgmq.validate_routing_key(routing_key);
    IF msg IS NULL THEN
        RAISE EXCEPTION 'msg cannot be NULL';
    END IF;
    IF delay < 0 THEN
        RAISE EXCEPTION 'delay cannot be negative, got: %', delay;
    END IF;
    -- Filter matching patterns in SQL for better performance (uses index)
    -- Any failure will rollback the entire transaction
    FOR b IN
        SELECT DISTINCT tb.queue_name
        FROM pgmq.topic_bindings tb
        WHERE routing_key ~ tb.compiled_regex
        ORDER BY tb.queue_name -- Deterministic ordering, deduplicated by queue_name
        LOOP
            PERFORM pgmq.send(b.queue_name, msg, headers, delay);
            matched_count := matched_count + 1;
        END LOOP;
    RETURN matched_count;
END;
$$;
CREATE FUNCTION pgmq.set_vt(queue_name text, msg_ids bigint[], vt integer) RETURNS SETOF pgmq.message_record
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.set_vt(queue_name, msg_ids, clock_timestamp() + make_interval(secs => vt));
$$;
CREATE FUNCTION pgmq.set_vt(queue_name text, msg_ids bigint[], vt timestamp with time zone) RETURNS SETOF pgmq.message_record
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    sql := FORMAT(
        $QUERY$
        UPDATE pgmq.%I
        SET vt = $1
        WHERE msg_id = ANY($2)
        RETURNING msg_id, read_ct, enqueued_at, last_read_at, vt, message, headers;
        $QUERY$,
        qtable
    );
    RETURN QUERY EXECUTE sql USING vt, msg_ids;
END;
$_$;
CREATE FUNCTION pgmq.set_vt(queue_name text, msg_id bigint, vt integer) RETURNS SETOF pgmq.message_record
    LANGUAGE sql
    AS $$
    SELECT * FROM pgmq.set_vt(queue_name, msg_id, clock_timestamp() + make_interval(secs => vt));
$$;
CREATE FUNCTION pgmq.set_vt(queue_name text, msg_id bigint, vt timestamp with time zone) RETURNS SETOF pgmq.message_record
    LANGUAGE plpgsql
    AS $_$
DECLARE
    sql TEXT;
    result pgmq.message_record;
    qtable TEXT := pgmq.format_table_name(queue_name, 'q');
BEGIN
    sql := FORMAT(
        $QUERY$
        UPDATE pgmq.%I
        SET vt = $1
        WHERE msg_id = $2
        RETURNING msg_id, read_ct, enqueued_at, last_read_at, vt, message, headers;
        $QUERY$, 
        qtable
    );
    RETURN QUERY EXECUTE sql USING vt, msg_id;
END;
$_$;
CREATE FUNCTION pgmq.test_routing(routing_key text) RETURNS TABLE(pattern text, queue_name text, compiled_regex text)
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    PERFORM pgmq.validate_routing_key(routing_key);
    RETURN QUERY
        SELECT b.pattern,
               b.queue_name,
               b.compiled_regex
        FROM pgmq.topic_bindings b
        WHERE routing_key ~ b.compiled_regex
        ORDER BY b.pattern;
END;
$$;
CREATE FUNCTION pgmq.unbind_topic(pattern text, queue_name text) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    rows_deleted integer;
BEGIN
    IF pattern IS NULL OR pattern = '' THEN
        RAISE EXCEPTION 'pattern cannot be NULL or empty';
    END IF;
    IF queue_name IS NULL OR queue_name = '' THEN
        RAISE EXCEPTION 'queue_name cannot be NULL or empty';
    END IF;
    DELETE
    FROM pgmq.topic_bindings
    WHERE topic_bindings.pattern = unbind_topic.pattern
      AND topic_bindings.queue_name = unbind_topic.queue_name;
    GET DIAGNOSTICS rows_deleted = ROW_COUNT;
    IF rows_deleted > 0 THEN
        RETURN true;
    ELSE
        RETURN false;
    END IF;
END;
$$;
CREATE FUNCTION pgmq.update_notify_insert(queue_name text, throttle_interval_ms integer) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF throttle_interval_ms < 0 THEN
        RAISE EXCEPTION 'throttle_interval_ms must be non-negative, got: %', throttle_interval_ms;
    END IF;
    IF NOT EXISTS (SELECT 1 FROM pgmq.meta WHERE meta.queue_name = update_notify_insert.queue_name) THEN
        RAISE EXCEPTION 'Queue "%" does not exist. Create the queue first using pgmq.create()', queue_name;
    END IF;
    IF NOT EXISTS (SELECT 1 FROM pgmq.notify_insert_throttle WHERE notify_insert_throttle.queue_name = update_notify_insert.queue_name) THEN
        RAISE EXCEPTION 'Queue "%" does not have notify_insert enabled. Enable it first using pgmq.enable_notify_insert()', queue_name;
    END IF;
    UPDATE pgmq.notify_insert_throttle
    SET throttle_interval_ms = update_notify_insert.throttle_interval_ms,
        last_notified_at = to_timestamp(0)
    WHERE notify_insert_throttle.queue_name = update_notify_insert.queue_name;
END;
$$;
CREATE FUNCTION pgmq.validate_queue_name(queue_name text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  IF length(queue_name) > 47 THEN
    -- complete table identifier must be <= 63
    -- https://www.postgresql.org/docs/17/sql-syntax-lexical.html#SQL-SYNTAX-IDENTIFIERS
    -- e.g. template_pgmq_q_my_queue is an identifier for my_queue when partitioned
    -- template_pgmq_q_ (16) + <a max length queue name> (47) = 63 
    RAISE EXCEPTION 'queue name is too long, maximum length is 47 characters';
  END IF;
END;
$$;
CREATE FUNCTION pgmq.validate_routing_key(routing_key text) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
BEGIN
    -- Valid routing key examples:
    --   "logs.error"
    --   "app.user-service.auth"
    --   "system_events.db.connection_failed"
    --
    -- Invalid routing key examples:
    --   ""                     - empty
    --   ".logs.error"          - starts with dot
    --   "logs.error."          - ends with dot
    --   "logs..error"          - consecutive dots
    --   "logs.error!"          - invalid character
    --   "logs error"           - space not allowed
    --   "logs.*"               - wildcards not allowed in routing keys
    IF routing_key IS NULL OR routing_key = '' THEN
        RAISE EXCEPTION 'routing_key cannot be NULL or empty';
    END IF;
    IF length(routing_key) > 255 THEN
        RAISE EXCEPTION 'routing_key length cannot exceed 255 characters, got % characters', length(routing_key);
    END IF;
    IF routing_key !~ '^[a-zA-Z0-9._-]+$' THEN
        RAISE EXCEPTION 'routing_key contains invalid characters. Only alphanumeric, dots, hyphens, and underscores are allowed. Got: %', routing_key;
    END IF;
    IF routing_key ~ '^\.' THEN
        RAISE EXCEPTION 'routing_key cannot start with a dot. Got: %', routing_key;
    END IF;
    IF routing_key ~ '\.$' THEN
        RAISE EXCEPTION 'routing_key cannot end with a dot. Got: %', routing_key;
    END IF;
    IF routing_key ~ '\.\.' THEN
        RAISE EXCEPTION 'routing_key cannot contain consecutive dots. Got: %', routing_key;
    END IF;
    RETURN true;
END;
$_$;
CREATE FUNCTION pgmq.validate_topic_pattern(pattern text) RETURNS boolean
    LANGUAGE plpgsql IMMUTABLE
    AS $_$
BEGIN
    -- Valid pattern examples:
    --   "logs.*"           - matches one segment after logs. (e.g., logs.error, logs.info)
    --   "logs.#"           - matches one or more segments after logs. (e.g., logs.error, logs.api.error)
    --   "*.error"          - matches one segment before .error (e.g., app.error, db.error)
    --   "#.error"          - matches one or more segments before .error (e.g., app.error, x.y.error)
    --   "app.*.#"          - mixed wildcards (one segment then one or more)
    --   "#"                - catch-all pattern, matches any routing key
    --
    -- Invalid pattern examples:
    --   ".logs.*"          - starts with dot
    --   "logs.*."          - ends with dot
    --   "logs..error"      - consecutive dots
    --   "logs.**"          - consecutive stars
    --   "logs.##"          - consecutive hashes
    --   "logs.*#"          - adjacent wildcards
    --   "logs.error!"      - invalid character
    IF pattern IS NULL OR pattern = '' THEN
        RAISE EXCEPTION 'pattern cannot be NULL or empty';
    END IF;
    IF length(pattern) > 255 THEN
        RAISE EXCEPTION 'pattern length cannot exceed 255 characters, got % characters', length(pattern);
    END IF;
    IF pattern !~ '^[a-zA-Z0-9._\-*#]+$' THEN
        RAISE EXCEPTION 'pattern contains invalid characters. Only alphanumeric, dots, hyphens, underscores, *, and # are allowed. Got: %', pattern;
    END IF;
    IF pattern ~ '^\.' THEN
        RAISE EXCEPTION 'pattern cannot start with a dot. Got: %', pattern;
    END IF;
    IF pattern ~ '\.$' THEN
        RAISE EXCEPTION 'pattern cannot end with a dot. Got: %', pattern;
    END IF;
    IF pattern ~ '\.\.' THEN
        RAISE EXCEPTION 'pattern cannot contain consecutive dots. Got: %', pattern;
    END IF;
    IF pattern ~ '\*\*' THEN
        RAISE EXCEPTION 'pattern cannot contain consecutive stars (**). Use # for multi-segment matching. Got: %', pattern;
    END IF;
    IF pattern ~ '##' THEN
        RAISE EXCEPTION 'pattern cannot contain consecutive hashes (##). A single # already matches zero or more segments. Got: %', pattern;
    END IF;
    IF pattern ~ '\*#' OR pattern ~ '#\*' THEN
        RAISE EXCEPTION 'pattern cannot contain adjacent wildcards (*# or #*). Separate wildcards with dots. Got: %', pattern;
    END IF;
    RETURN true;
END;
$_$;
CREATE FUNCTION public.pricing_restamp() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
    BEGIN
        UPDATE pricing_stamp SET value = gen_random_uuid();
        RETURN NULL;
    END $$;
CREATE FUNCTION public.spendbrake_lock() RETURNS void
    LANGUAGE plpgsql
    SET lock_timeout TO '500ms'
    AS $$
DECLARE
    ledger CONSTANT int := 1396851019;
    holder record;
    watched text;
    watched_since timestamptz;
BEGIN
    IF pg_try_advisory_xact_lock(ledger) THEN RETURN; END IF;
    LOOP
        BEGIN
            PERFORM pg_advisory_xact_lock(ledger);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            SELECT pid, virtualtransaction INTO holder FROM pg_locks
            WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid = ledger AND objsubid = 1
              AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
            IF holder.virtualtransaction IS DISTINCT FROM watched THEN
                watched := holder.virtualtransaction;
                watched_since := clock_timestamp();
            ELSIF clock_timestamp() - watched_since >= interval '4.75 s' THEN
                PERFORM pg_terminate_backend(holder.pid);
            END IF;
        END;
    END LOOP;
END $$;
CREATE FUNCTION public.spendbrake_now() RETURNS timestamp with time zone
    LANGUAGE sql
    AS $$SELECT timestamptz '2027-01-10T12:01:00+00:00'$$;
CREATE FUNCTION public.spendbrake_refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION 'The audit log is append-only.';
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE pgmq.meta (
    queue_name character varying NOT NULL,
    is_partitioned boolean NOT NULL,
    is_unlogged boolean NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE UNLOGGED TABLE pgmq.notify_insert_throttle (
    queue_name character varying NOT NULL,
    throttle_interval_ms integer DEFAULT 0 NOT NULL,
    last_notified_at timestamp with time zone DEFAULT to_timestamp((0)::double precision) NOT NULL
);
CREATE TABLE pgmq.topic_bindings (
    pattern text NOT NULL,
    queue_name text NOT NULL,
    bound_at timestamp with time zone DEFAULT now() NOT NULL,
    compiled_regex text GENERATED ALWAYS AS ((('^'::text || replace(replace(regexp_replace(pattern, '([.+?{}()|\[\]\\^$])'::text, '\\\1'::text, 'g'::text), '*'::text, '[^.]+'::text), '#'::text, '.*'::text)) || '$'::text)) STORED
);
CREATE TABLE public.alerts_channel (
    id bigint NOT NULL,
    kind character varying(10) NOT NULL,
    name character varying(100) NOT NULL,
    hint text NOT NULL,
    sealed_target text NOT NULL,
    sealed_secret text,
    created_at timestamp with time zone NOT NULL,
    disabled_at timestamp with time zone,
    tried_at timestamp with time zone,
    error text,
    woken_at timestamp with time zone,
    lease uuid,
    leased_until timestamp with time zone,
    paused_until timestamp with time zone,
    burst integer NOT NULL,
    gathering_until timestamp with time zone,
    tenant_id character varying(64) COLLATE pg_catalog."C"
);
ALTER TABLE public.alerts_channel ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.alerts_channel_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.alerts_delivery (
    id bigint NOT NULL,
    rank smallint NOT NULL,
    state character varying(10) NOT NULL,
    tries integer NOT NULL,
    first_tried_at timestamp with time zone,
    tried_at timestamp with time zone,
    next_try_at timestamp with time zone,
    error text,
    alert_id bigint NOT NULL,
    channel_id bigint NOT NULL
);
ALTER TABLE public.alerts_delivery ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.alerts_delivery_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.auth_group (
    id integer NOT NULL,
    name character varying(150) NOT NULL
);
ALTER TABLE public.auth_group ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.auth_group_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.auth_group_permissions (
    id bigint NOT NULL,
    group_id integer NOT NULL,
    permission_id integer NOT NULL
);
ALTER TABLE public.auth_group_permissions ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.auth_group_permissions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.auth_permission (
    id integer NOT NULL,
    name character varying(255) NOT NULL,
    content_type_id integer NOT NULL,
    codename character varying(100) NOT NULL
);
ALTER TABLE public.auth_permission ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.auth_permission_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.axes_accessattempt (
    id integer NOT NULL,
    user_agent character varying(255) NOT NULL,
    ip_address inet,
    username character varying(255),
    http_accept character varying(1025) NOT NULL,
    path_info character varying(255) NOT NULL,
    attempt_time timestamp with time zone NOT NULL,
    get_data text NOT NULL,
    post_data text NOT NULL,
    failures_since_start integer NOT NULL,
    CONSTRAINT axes_accessattempt_failures_since_start_check CHECK ((failures_since_start >= 0))
);
ALTER TABLE public.axes_accessattempt ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.axes_accessattempt_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.axes_accessattemptexpiration (
    access_attempt_id integer NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.axes_accessfailurelog (
    id integer NOT NULL,
    user_agent character varying(255) NOT NULL,
    ip_address inet,
    username character varying(255),
    http_accept character varying(1025) NOT NULL,
    path_info character varying(255) NOT NULL,
    attempt_time timestamp with time zone NOT NULL,
    locked_out boolean NOT NULL
);
ALTER TABLE public.axes_accessfailurelog ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.axes_accessfailurelog_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.axes_accesslog (
    id integer NOT NULL,
    user_agent character varying(255) NOT NULL,
    ip_address inet,
    username character varying(255),
    http_accept character varying(1025) NOT NULL,
    path_info character varying(255) NOT NULL,
    attempt_time timestamp with time zone NOT NULL,
    logout_time timestamp with time zone,
    session_hash character varying(64) NOT NULL
);
ALTER TABLE public.axes_accesslog ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.axes_accesslog_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.django_content_type (
    id integer NOT NULL,
    app_label character varying(100) NOT NULL,
    model character varying(100) NOT NULL
);
ALTER TABLE public.django_content_type ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.django_content_type_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.django_migrations (
    id bigint NOT NULL,
    app character varying(255) NOT NULL,
    name character varying(255) NOT NULL,
    applied timestamp with time zone NOT NULL
);
ALTER TABLE public.django_migrations ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.django_migrations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.django_session (
    session_key character varying(40) NOT NULL,
    session_data text NOT NULL,
    expire_date timestamp with time zone NOT NULL
);
CREATE TABLE public.flags_switch (
    id bigint NOT NULL,
    scope character varying(8) NOT NULL COLLATE pg_catalog."C",
    name character varying(200) NOT NULL COLLATE pg_catalog."C",
    engaged boolean NOT NULL,
    reason character varying(1000) NOT NULL,
    message character varying(500) NOT NULL,
    changed_by text NOT NULL,
    changed_at timestamp with time zone NOT NULL
);
ALTER TABLE public.flags_switch ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.flags_switch_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.ledger_alert (
    id bigint NOT NULL,
    kind character varying(20) NOT NULL,
    data jsonb NOT NULL,
    once text,
    created_at timestamp with time zone NOT NULL,
    routed_at timestamp with time zone,
    acknowledged_at timestamp with time zone,
    acknowledged_by text,
    tenant_id character varying(64) COLLATE pg_catalog."C",
    run_id uuid
);
ALTER TABLE public.ledger_alert ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.ledger_alert_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.ledger_checkpoint (
    run_id uuid NOT NULL,
    data bytea NOT NULL,
    saved_at timestamp with time zone NOT NULL
);
CREATE TABLE public.ledger_correction (
    id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    before_state character varying(10) NOT NULL,
    before_usd numeric(32,12) NOT NULL,
    after_usd numeric(32,12) NOT NULL,
    actor text,
    reason text NOT NULL,
    hold_id uuid NOT NULL
);
ALTER TABLE public.ledger_correction ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.ledger_correction_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.ledger_daytotal (
    scope character varying(64) NOT NULL COLLATE pg_catalog."C",
    date date NOT NULL,
    spent_usd numeric(32,12) NOT NULL,
    held_usd numeric(32,12) NOT NULL,
    alerted text[] NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.ledger_feature (
    slug character varying(64) NOT NULL COLLATE pg_catalog."C",
    max_steps integer,
    max_tokens bigint,
    max_usd numeric(32,12),
    max_call_usd numeric(32,12),
    default_output_tokens integer NOT NULL,
    call_timeout_s integer NOT NULL,
    deadline_s integer,
    repeat_limit integer,
    on_limit character varying(10) NOT NULL,
    fallback_model character varying(200),
    normal_tokens_per_s double precision,
    rate_multiple double precision,
    rate_sustain_s integer NOT NULL,
    slow_burn_multiple double precision,
    slow_burn_sustain_s integer NOT NULL,
    rate_mode character varying(10) NOT NULL,
    learned_tokens_per_s double precision,
    learned_fast_peak double precision,
    learned_slow_peak double precision,
    learned_burn_s double precision,
    learned_runs integer NOT NULL,
    learned_at timestamp with time zone,
    version integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    CONSTRAINT ledger_feature_call_timeout_s_check CHECK ((call_timeout_s >= 0)),
    CONSTRAINT ledger_feature_deadline_s_check CHECK ((deadline_s >= 0)),
    CONSTRAINT ledger_feature_default_output_tokens_check CHECK ((default_output_tokens >= 0)),
    CONSTRAINT ledger_feature_learned_runs_check CHECK ((learned_runs >= 0)),
    CONSTRAINT ledger_feature_max_steps_check CHECK ((max_steps >= 0)),
    CONSTRAINT ledger_feature_max_tokens_check CHECK ((max_tokens >= 0)),
    CONSTRAINT ledger_feature_rate_sustain_s_check CHECK ((rate_sustain_s >= 0)),
    CONSTRAINT ledger_feature_repeat_limit_check CHECK ((repeat_limit >= 0)),
    CONSTRAINT ledger_feature_slow_burn_sustain_s_check CHECK ((slow_burn_sustain_s >= 0)),
    CONSTRAINT ledger_feature_version_check CHECK ((version >= 0))
);
CREATE TABLE public.ledger_hold (
    id uuid NOT NULL,
    generation integer,
    state character varying(10) NOT NULL,
    date date NOT NULL,
    global_date date NOT NULL,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone,
    ended_at timestamp with time zone,
    timeout_s double precision NOT NULL,
    amount_usd numeric(32,12) NOT NULL,
    cost_usd numeric(32,12),
    estimated boolean,
    model text,
    asked_model text,
    provider text,
    price_id bigint,
    held_input_tokens bigint,
    held_output_tokens bigint,
    input_tokens bigint,
    output_tokens bigint,
    unreported boolean,
    tier text,
    tool text,
    repeat_id uuid,
    repeats integer,
    gateway boolean,
    failed boolean,
    note text,
    idempotency_id uuid,
    request_digest text,
    settle_digest text,
    feature_id character varying(64) NOT NULL COLLATE pg_catalog."C",
    run_id uuid,
    tenant_id character varying(64) NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.ledger_prunedtotal (
    id bigint NOT NULL,
    tenant_id character varying(64) NOT NULL COLLATE pg_catalog."C",
    feature_id character varying(64) NOT NULL COLLATE pg_catalog."C",
    date date NOT NULL,
    global_date date NOT NULL,
    model text NOT NULL COLLATE pg_catalog."C",
    provider text NOT NULL COLLATE pg_catalog."C",
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    spent_usd numeric(32,12) NOT NULL,
    estimated_usd numeric(32,12) NOT NULL
);
ALTER TABLE public.ledger_prunedtotal ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.ledger_prunedtotal_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.ledger_quartertotal (
    starts_at timestamp with time zone NOT NULL,
    spent_usd numeric(32,12) NOT NULL,
    pruned_usd numeric(32,12)
);
CREATE TABLE public.ledger_refusaltotal (
    scope character varying(64) NOT NULL COLLATE pg_catalog."C",
    date date NOT NULL,
    reason character varying(20) NOT NULL,
    count bigint NOT NULL
);
CREATE TABLE public.ledger_repeat (
    id uuid NOT NULL,
    generation integer NOT NULL,
    count integer NOT NULL,
    result text,
    markers text[] NOT NULL,
    run_id uuid NOT NULL
);
CREATE TABLE public.ledger_run (
    id uuid NOT NULL,
    "user" text,
    metadata jsonb,
    agent_key_id bigint,
    state character varying(10) NOT NULL,
    generation integer NOT NULL,
    tightened jsonb,
    decided jsonb,
    model text,
    steps integer NOT NULL,
    tokens bigint NOT NULL,
    held_tokens bigint NOT NULL,
    spent_usd numeric(32,12) NOT NULL,
    held_usd numeric(32,12) NOT NULL,
    started_at timestamp with time zone NOT NULL,
    claimed_at timestamp with time zone NOT NULL,
    active_at timestamp with time zone NOT NULL,
    stopped_at timestamp with time zone,
    ended_at timestamp with time zone,
    stop_reason character varying(20),
    stop jsonb,
    refused_call jsonb,
    streaks text,
    trips_at timestamp with time zone,
    observed character varying(20),
    false_positive boolean,
    idempotency_id uuid,
    request_digest text,
    claim_id uuid,
    tenant_id character varying(64) NOT NULL COLLATE pg_catalog."C",
    feature_id character varying(64) NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='70');
CREATE TABLE public.ledger_runevent (
    id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    kind character varying(10) NOT NULL,
    data jsonb NOT NULL,
    run_id uuid NOT NULL
);
ALTER TABLE public.ledger_runevent ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.ledger_runevent_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.ledger_stoptotal (
    date date NOT NULL,
    reason character varying(20) NOT NULL,
    count bigint NOT NULL
);
CREATE TABLE public.ledger_unpricedmodel (
    model text NOT NULL,
    count bigint NOT NULL,
    asked_at timestamp with time zone NOT NULL
);
CREATE TABLE public.ledger_usagetotal (
    scope character varying(64) NOT NULL COLLATE pg_catalog."C",
    date date NOT NULL,
    feature character varying(64) NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    provider text NOT NULL COLLATE pg_catalog."C",
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    spent_usd numeric(32,12) NOT NULL,
    estimated_usd numeric(32,12) NOT NULL
)
WITH (fillfactor='80');
CREATE TABLE public.pricing_bundle (
    id bigint NOT NULL,
    version character varying(64) NOT NULL,
    url_patterns jsonb NOT NULL
);
ALTER TABLE public.pricing_bundle ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.pricing_bundle_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.pricing_price (
    id bigint NOT NULL,
    source character varying(8) NOT NULL,
    provider character varying(64) NOT NULL COLLATE pg_catalog."C",
    model character varying(200) NOT NULL COLLATE pg_catalog."C",
    names text[] NOT NULL,
    from_maker boolean NOT NULL,
    effective_from timestamp with time zone NOT NULL,
    effective_until timestamp with time zone,
    context_window bigint,
    input_per_mtok numeric(32,12) NOT NULL,
    output_per_mtok numeric(32,12) NOT NULL,
    cache_read_per_mtok numeric(32,12),
    cache_write_per_mtok numeric(32,12),
    cache_write_1h_per_mtok numeric(32,12),
    long_context_threshold bigint,
    long_input_per_mtok numeric(32,12),
    long_output_per_mtok numeric(32,12),
    long_cache_read_per_mtok numeric(32,12),
    long_cache_write_per_mtok numeric(32,12),
    long_cache_write_1h_per_mtok numeric(32,12),
    tier_multipliers jsonb NOT NULL,
    usd_per_search numeric(32,12),
    usd_per_file_search numeric(32,12),
    details jsonb NOT NULL
);
ALTER TABLE public.pricing_price ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.pricing_price_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.pricing_provider (
    id bigint NOT NULL,
    slug character varying(64) NOT NULL COLLATE pg_catalog."C",
    protocol character varying(16) NOT NULL,
    base_url character varying(500) NOT NULL,
    sealed_key text NOT NULL
);
ALTER TABLE public.pricing_provider ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.pricing_provider_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.pricing_stamp (
    value text NOT NULL
);
CREATE TABLE public.pricing_toolprice (
    id bigint NOT NULL,
    tool character varying(200) NOT NULL COLLATE pg_catalog."C",
    usd_per_call numeric(32,12) NOT NULL
);
ALTER TABLE public.pricing_toolprice ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.pricing_toolprice_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tenants_apikey (
    id bigint NOT NULL,
    digest character varying(64) NOT NULL COLLATE pg_catalog."C",
    hint character varying(24) NOT NULL,
    name character varying(100) NOT NULL,
    role character varying(8) NOT NULL,
    feature character varying(64),
    created_at timestamp with time zone NOT NULL,
    revoked_at timestamp with time zone,
    tenant_id character varying(64) COLLATE pg_catalog."C"
);
ALTER TABLE public.tenants_apikey ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.tenants_apikey_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tenants_auditentry (
    id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    reason text NOT NULL,
    before jsonb,
    after jsonb
);
ALTER TABLE public.tenants_auditentry ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.tenants_auditentry_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tenants_ceiling (
    slug character varying(64) NOT NULL COLLATE pg_catalog."C",
    timezone character varying(64) NOT NULL,
    daily_limit_usd numeric(32,12),
    alert_percents smallint[] NOT NULL,
    extra_usd numeric(32,12) NOT NULL,
    extra_date date,
    pinned_date date,
    pinned_until timestamp with time zone,
    version integer NOT NULL,
    new_tenant_limit_usd numeric(32,12),
    CONSTRAINT tenants_ceiling_version_check CHECK ((version >= 0))
);
CREATE TABLE public.tenants_heartbeat (
    role character varying(16) NOT NULL,
    at timestamp with time zone NOT NULL
);
CREATE TABLE public.tenants_installation (
    id bigint NOT NULL,
    secret_fingerprint character varying(64) NOT NULL
);
ALTER TABLE public.tenants_installation ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.tenants_installation_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tenants_person (
    id bigint NOT NULL,
    password character varying(128) NOT NULL,
    last_login timestamp with time zone,
    email character varying(254) NOT NULL,
    role character varying(8) NOT NULL
);
ALTER TABLE public.tenants_person ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.tenants_person_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.tenants_tenant (
    slug character varying(64) NOT NULL COLLATE pg_catalog."C",
    timezone character varying(64) NOT NULL,
    daily_limit_usd numeric(32,12),
    alert_percents smallint[] NOT NULL,
    extra_usd numeric(32,12) NOT NULL,
    extra_date date,
    pinned_date date,
    pinned_until timestamp with time zone,
    version integer NOT NULL,
    name character varying(200) NOT NULL,
    runs_per_user_per_minute integer,
    created_at timestamp with time zone NOT NULL,
    CONSTRAINT tenants_tenant_runs_per_user_per_minute_check CHECK ((runs_per_user_per_minute >= 0)),
    CONSTRAINT tenants_tenant_version_check CHECK ((version >= 0))
);
INSERT INTO public.auth_permission VALUES (1, 'Can add permission', 1, 'add_permission');
INSERT INTO public.auth_permission VALUES (2, 'Can change permission', 1, 'change_permission');
INSERT INTO public.auth_permission VALUES (3, 'Can delete permission', 1, 'delete_permission');
INSERT INTO public.auth_permission VALUES (4, 'Can view permission', 1, 'view_permission');
INSERT INTO public.auth_permission VALUES (5, 'Can add group', 2, 'add_group');
INSERT INTO public.auth_permission VALUES (6, 'Can change group', 2, 'change_group');
INSERT INTO public.auth_permission VALUES (7, 'Can delete group', 2, 'delete_group');
INSERT INTO public.auth_permission VALUES (8, 'Can view group', 2, 'view_group');
INSERT INTO public.auth_permission VALUES (9, 'Can add content type', 3, 'add_contenttype');
INSERT INTO public.auth_permission VALUES (10, 'Can change content type', 3, 'change_contenttype');
INSERT INTO public.auth_permission VALUES (11, 'Can delete content type', 3, 'delete_contenttype');
INSERT INTO public.auth_permission VALUES (12, 'Can view content type', 3, 'view_contenttype');
INSERT INTO public.auth_permission VALUES (13, 'Can add session', 4, 'add_session');
INSERT INTO public.auth_permission VALUES (14, 'Can change session', 4, 'change_session');
INSERT INTO public.auth_permission VALUES (15, 'Can delete session', 4, 'delete_session');
INSERT INTO public.auth_permission VALUES (16, 'Can view session', 4, 'view_session');
INSERT INTO public.auth_permission VALUES (17, 'Can add access attempt', 5, 'add_accessattempt');
INSERT INTO public.auth_permission VALUES (18, 'Can change access attempt', 5, 'change_accessattempt');
INSERT INTO public.auth_permission VALUES (19, 'Can delete access attempt', 5, 'delete_accessattempt');
INSERT INTO public.auth_permission VALUES (20, 'Can view access attempt', 5, 'view_accessattempt');
INSERT INTO public.auth_permission VALUES (21, 'Can add access log', 6, 'add_accesslog');
INSERT INTO public.auth_permission VALUES (22, 'Can change access log', 6, 'change_accesslog');
INSERT INTO public.auth_permission VALUES (23, 'Can delete access log', 6, 'delete_accesslog');
INSERT INTO public.auth_permission VALUES (24, 'Can view access log', 6, 'view_accesslog');
INSERT INTO public.auth_permission VALUES (25, 'Can add access failure', 7, 'add_accessfailurelog');
INSERT INTO public.auth_permission VALUES (26, 'Can change access failure', 7, 'change_accessfailurelog');
INSERT INTO public.auth_permission VALUES (27, 'Can delete access failure', 7, 'delete_accessfailurelog');
INSERT INTO public.auth_permission VALUES (28, 'Can view access failure', 7, 'view_accessfailurelog');
INSERT INTO public.auth_permission VALUES (29, 'Can add access attempt expiration', 8, 'add_accessattemptexpiration');
INSERT INTO public.auth_permission VALUES (30, 'Can change access attempt expiration', 8, 'change_accessattemptexpiration');
INSERT INTO public.auth_permission VALUES (31, 'Can delete access attempt expiration', 8, 'delete_accessattemptexpiration');
INSERT INTO public.auth_permission VALUES (32, 'Can view access attempt expiration', 8, 'view_accessattemptexpiration');
INSERT INTO public.auth_permission VALUES (33, 'Can add person', 9, 'add_person');
INSERT INTO public.auth_permission VALUES (34, 'Can change person', 9, 'change_person');
INSERT INTO public.auth_permission VALUES (35, 'Can delete person', 9, 'delete_person');
INSERT INTO public.auth_permission VALUES (36, 'Can view person', 9, 'view_person');
INSERT INTO public.auth_permission VALUES (37, 'Can add ceiling', 10, 'add_ceiling');
INSERT INTO public.auth_permission VALUES (38, 'Can change ceiling', 10, 'change_ceiling');
INSERT INTO public.auth_permission VALUES (39, 'Can delete ceiling', 10, 'delete_ceiling');
INSERT INTO public.auth_permission VALUES (40, 'Can view ceiling', 10, 'view_ceiling');
INSERT INTO public.auth_permission VALUES (41, 'Can add heartbeat', 11, 'add_heartbeat');
INSERT INTO public.auth_permission VALUES (42, 'Can change heartbeat', 11, 'change_heartbeat');
INSERT INTO public.auth_permission VALUES (43, 'Can delete heartbeat', 11, 'delete_heartbeat');
INSERT INTO public.auth_permission VALUES (44, 'Can view heartbeat', 11, 'view_heartbeat');
INSERT INTO public.auth_permission VALUES (45, 'Can add installation', 12, 'add_installation');
INSERT INTO public.auth_permission VALUES (46, 'Can change installation', 12, 'change_installation');
INSERT INTO public.auth_permission VALUES (47, 'Can delete installation', 12, 'delete_installation');
INSERT INTO public.auth_permission VALUES (48, 'Can view installation', 12, 'view_installation');
INSERT INTO public.auth_permission VALUES (49, 'Can add tenant', 13, 'add_tenant');
INSERT INTO public.auth_permission VALUES (50, 'Can change tenant', 13, 'change_tenant');
INSERT INTO public.auth_permission VALUES (51, 'Can delete tenant', 13, 'delete_tenant');
INSERT INTO public.auth_permission VALUES (52, 'Can view tenant', 13, 'view_tenant');
INSERT INTO public.auth_permission VALUES (53, 'Can add audit entry', 14, 'add_auditentry');
INSERT INTO public.auth_permission VALUES (54, 'Can change audit entry', 14, 'change_auditentry');
INSERT INTO public.auth_permission VALUES (55, 'Can delete audit entry', 14, 'delete_auditentry');
INSERT INTO public.auth_permission VALUES (56, 'Can view audit entry', 14, 'view_auditentry');
INSERT INTO public.auth_permission VALUES (57, 'Can add api key', 15, 'add_apikey');
INSERT INTO public.auth_permission VALUES (58, 'Can change api key', 15, 'change_apikey');
INSERT INTO public.auth_permission VALUES (59, 'Can delete api key', 15, 'delete_apikey');
INSERT INTO public.auth_permission VALUES (60, 'Can view api key', 15, 'view_apikey');
INSERT INTO public.auth_permission VALUES (61, 'Can add switch', 16, 'add_switch');
INSERT INTO public.auth_permission VALUES (62, 'Can change switch', 16, 'change_switch');
INSERT INTO public.auth_permission VALUES (63, 'Can delete switch', 16, 'delete_switch');
INSERT INTO public.auth_permission VALUES (64, 'Can view switch', 16, 'view_switch');
INSERT INTO public.auth_permission VALUES (65, 'Can add bundle', 17, 'add_bundle');
INSERT INTO public.auth_permission VALUES (66, 'Can change bundle', 17, 'change_bundle');
INSERT INTO public.auth_permission VALUES (67, 'Can delete bundle', 17, 'delete_bundle');
INSERT INTO public.auth_permission VALUES (68, 'Can view bundle', 17, 'view_bundle');
INSERT INTO public.auth_permission VALUES (69, 'Can add provider', 18, 'add_provider');
INSERT INTO public.auth_permission VALUES (70, 'Can change provider', 18, 'change_provider');
INSERT INTO public.auth_permission VALUES (71, 'Can delete provider', 18, 'delete_provider');
INSERT INTO public.auth_permission VALUES (72, 'Can view provider', 18, 'view_provider');
INSERT INTO public.auth_permission VALUES (73, 'Can add tool price', 19, 'add_toolprice');
INSERT INTO public.auth_permission VALUES (74, 'Can change tool price', 19, 'change_toolprice');
INSERT INTO public.auth_permission VALUES (75, 'Can delete tool price', 19, 'delete_toolprice');
INSERT INTO public.auth_permission VALUES (76, 'Can view tool price', 19, 'view_toolprice');
INSERT INTO public.auth_permission VALUES (77, 'Can add price', 20, 'add_price');
INSERT INTO public.auth_permission VALUES (78, 'Can change price', 20, 'change_price');
INSERT INTO public.auth_permission VALUES (79, 'Can delete price', 20, 'delete_price');
INSERT INTO public.auth_permission VALUES (80, 'Can view price', 20, 'view_price');
INSERT INTO public.auth_permission VALUES (81, 'Can add run', 21, 'add_run');
INSERT INTO public.auth_permission VALUES (82, 'Can change run', 21, 'change_run');
INSERT INTO public.auth_permission VALUES (83, 'Can delete run', 21, 'delete_run');
INSERT INTO public.auth_permission VALUES (84, 'Can view run', 21, 'view_run');
INSERT INTO public.auth_permission VALUES (85, 'Can add feature', 22, 'add_feature');
INSERT INTO public.auth_permission VALUES (86, 'Can change feature', 22, 'change_feature');
INSERT INTO public.auth_permission VALUES (87, 'Can delete feature', 22, 'delete_feature');
INSERT INTO public.auth_permission VALUES (88, 'Can view feature', 22, 'view_feature');
INSERT INTO public.auth_permission VALUES (89, 'Can add quarter total', 23, 'add_quartertotal');
INSERT INTO public.auth_permission VALUES (90, 'Can change quarter total', 23, 'change_quartertotal');
INSERT INTO public.auth_permission VALUES (91, 'Can delete quarter total', 23, 'delete_quartertotal');
INSERT INTO public.auth_permission VALUES (92, 'Can view quarter total', 23, 'view_quartertotal');
INSERT INTO public.auth_permission VALUES (93, 'Can add refusal total', 24, 'add_refusaltotal');
INSERT INTO public.auth_permission VALUES (94, 'Can change refusal total', 24, 'change_refusaltotal');
INSERT INTO public.auth_permission VALUES (95, 'Can delete refusal total', 24, 'delete_refusaltotal');
INSERT INTO public.auth_permission VALUES (96, 'Can view refusal total', 24, 'view_refusaltotal');
INSERT INTO public.auth_permission VALUES (97, 'Can add stop total', 25, 'add_stoptotal');
INSERT INTO public.auth_permission VALUES (98, 'Can change stop total', 25, 'change_stoptotal');
INSERT INTO public.auth_permission VALUES (99, 'Can delete stop total', 25, 'delete_stoptotal');
INSERT INTO public.auth_permission VALUES (100, 'Can view stop total', 25, 'view_stoptotal');
INSERT INTO public.auth_permission VALUES (101, 'Can add unpriced model', 26, 'add_unpricedmodel');
INSERT INTO public.auth_permission VALUES (102, 'Can change unpriced model', 26, 'change_unpricedmodel');
INSERT INTO public.auth_permission VALUES (103, 'Can delete unpriced model', 26, 'delete_unpricedmodel');
INSERT INTO public.auth_permission VALUES (104, 'Can view unpriced model', 26, 'view_unpricedmodel');
INSERT INTO public.auth_permission VALUES (105, 'Can add checkpoint', 27, 'add_checkpoint');
INSERT INTO public.auth_permission VALUES (106, 'Can change checkpoint', 27, 'change_checkpoint');
INSERT INTO public.auth_permission VALUES (107, 'Can delete checkpoint', 27, 'delete_checkpoint');
INSERT INTO public.auth_permission VALUES (108, 'Can view checkpoint', 27, 'view_checkpoint');
INSERT INTO public.auth_permission VALUES (109, 'Can add day total', 28, 'add_daytotal');
INSERT INTO public.auth_permission VALUES (110, 'Can change day total', 28, 'change_daytotal');
INSERT INTO public.auth_permission VALUES (111, 'Can delete day total', 28, 'delete_daytotal');
INSERT INTO public.auth_permission VALUES (112, 'Can view day total', 28, 'view_daytotal');
INSERT INTO public.auth_permission VALUES (113, 'Can add hold', 29, 'add_hold');
INSERT INTO public.auth_permission VALUES (114, 'Can change hold', 29, 'change_hold');
INSERT INTO public.auth_permission VALUES (115, 'Can delete hold', 29, 'delete_hold');
INSERT INTO public.auth_permission VALUES (116, 'Can view hold', 29, 'view_hold');
INSERT INTO public.auth_permission VALUES (117, 'Can add correction', 30, 'add_correction');
INSERT INTO public.auth_permission VALUES (118, 'Can change correction', 30, 'change_correction');
INSERT INTO public.auth_permission VALUES (119, 'Can delete correction', 30, 'delete_correction');
INSERT INTO public.auth_permission VALUES (120, 'Can view correction', 30, 'view_correction');
INSERT INTO public.auth_permission VALUES (121, 'Can add pruned total', 31, 'add_prunedtotal');
INSERT INTO public.auth_permission VALUES (122, 'Can change pruned total', 31, 'change_prunedtotal');
INSERT INTO public.auth_permission VALUES (123, 'Can delete pruned total', 31, 'delete_prunedtotal');
INSERT INTO public.auth_permission VALUES (124, 'Can view pruned total', 31, 'view_prunedtotal');
INSERT INTO public.auth_permission VALUES (125, 'Can add repeat', 32, 'add_repeat');
INSERT INTO public.auth_permission VALUES (126, 'Can change repeat', 32, 'change_repeat');
INSERT INTO public.auth_permission VALUES (127, 'Can delete repeat', 32, 'delete_repeat');
INSERT INTO public.auth_permission VALUES (128, 'Can view repeat', 32, 'view_repeat');
INSERT INTO public.auth_permission VALUES (129, 'Can add run event', 33, 'add_runevent');
INSERT INTO public.auth_permission VALUES (130, 'Can change run event', 33, 'change_runevent');
INSERT INTO public.auth_permission VALUES (131, 'Can delete run event', 33, 'delete_runevent');
INSERT INTO public.auth_permission VALUES (132, 'Can view run event', 33, 'view_runevent');
INSERT INTO public.auth_permission VALUES (133, 'Can add usage total', 34, 'add_usagetotal');
INSERT INTO public.auth_permission VALUES (134, 'Can change usage total', 34, 'change_usagetotal');
INSERT INTO public.auth_permission VALUES (135, 'Can delete usage total', 34, 'delete_usagetotal');
INSERT INTO public.auth_permission VALUES (136, 'Can view usage total', 34, 'view_usagetotal');
INSERT INTO public.auth_permission VALUES (137, 'Can add alert', 35, 'add_alert');
INSERT INTO public.auth_permission VALUES (138, 'Can change alert', 35, 'change_alert');
INSERT INTO public.auth_permission VALUES (139, 'Can delete alert', 35, 'delete_alert');
INSERT INTO public.auth_permission VALUES (140, 'Can view alert', 35, 'view_alert');
INSERT INTO public.auth_permission VALUES (141, 'Can add channel', 36, 'add_channel');
INSERT INTO public.auth_permission VALUES (142, 'Can change channel', 36, 'change_channel');
INSERT INTO public.auth_permission VALUES (143, 'Can delete channel', 36, 'delete_channel');
INSERT INTO public.auth_permission VALUES (144, 'Can view channel', 36, 'view_channel');
INSERT INTO public.auth_permission VALUES (145, 'Can add delivery', 37, 'add_delivery');
INSERT INTO public.auth_permission VALUES (146, 'Can change delivery', 37, 'change_delivery');
INSERT INTO public.auth_permission VALUES (147, 'Can delete delivery', 37, 'delete_delivery');
INSERT INTO public.auth_permission VALUES (148, 'Can view delivery', 37, 'view_delivery');
INSERT INTO public.django_content_type VALUES (1, 'auth', 'permission');
INSERT INTO public.django_content_type VALUES (2, 'auth', 'group');
INSERT INTO public.django_content_type VALUES (3, 'contenttypes', 'contenttype');
INSERT INTO public.django_content_type VALUES (4, 'sessions', 'session');
INSERT INTO public.django_content_type VALUES (5, 'axes', 'accessattempt');
INSERT INTO public.django_content_type VALUES (6, 'axes', 'accesslog');
INSERT INTO public.django_content_type VALUES (7, 'axes', 'accessfailurelog');
INSERT INTO public.django_content_type VALUES (8, 'axes', 'accessattemptexpiration');
INSERT INTO public.django_content_type VALUES (9, 'tenants', 'person');
INSERT INTO public.django_content_type VALUES (10, 'tenants', 'ceiling');
INSERT INTO public.django_content_type VALUES (11, 'tenants', 'heartbeat');
INSERT INTO public.django_content_type VALUES (12, 'tenants', 'installation');
INSERT INTO public.django_content_type VALUES (13, 'tenants', 'tenant');
INSERT INTO public.django_content_type VALUES (14, 'tenants', 'auditentry');
INSERT INTO public.django_content_type VALUES (15, 'tenants', 'apikey');
INSERT INTO public.django_content_type VALUES (16, 'flags', 'switch');
INSERT INTO public.django_content_type VALUES (17, 'pricing', 'bundle');
INSERT INTO public.django_content_type VALUES (18, 'pricing', 'provider');
INSERT INTO public.django_content_type VALUES (19, 'pricing', 'toolprice');
INSERT INTO public.django_content_type VALUES (20, 'pricing', 'price');
INSERT INTO public.django_content_type VALUES (21, 'ledger', 'run');
INSERT INTO public.django_content_type VALUES (22, 'ledger', 'feature');
INSERT INTO public.django_content_type VALUES (23, 'ledger', 'quartertotal');
INSERT INTO public.django_content_type VALUES (24, 'ledger', 'refusaltotal');
INSERT INTO public.django_content_type VALUES (25, 'ledger', 'stoptotal');
INSERT INTO public.django_content_type VALUES (26, 'ledger', 'unpricedmodel');
INSERT INTO public.django_content_type VALUES (27, 'ledger', 'checkpoint');
INSERT INTO public.django_content_type VALUES (28, 'ledger', 'daytotal');
INSERT INTO public.django_content_type VALUES (29, 'ledger', 'hold');
INSERT INTO public.django_content_type VALUES (30, 'ledger', 'correction');
INSERT INTO public.django_content_type VALUES (31, 'ledger', 'prunedtotal');
INSERT INTO public.django_content_type VALUES (32, 'ledger', 'repeat');
INSERT INTO public.django_content_type VALUES (33, 'ledger', 'runevent');
INSERT INTO public.django_content_type VALUES (34, 'ledger', 'usagetotal');
INSERT INTO public.django_content_type VALUES (35, 'ledger', 'alert');
INSERT INTO public.django_content_type VALUES (36, 'alerts', 'channel');
INSERT INTO public.django_content_type VALUES (37, 'alerts', 'delivery');
INSERT INTO public.django_migrations VALUES (1, 'tenants', '0001_initial', '2027-01-04 18:33:05.27719+00');
INSERT INTO public.django_migrations VALUES (2, 'tenants', '0002_clock_lock_audit', '2027-01-04 18:33:05.294236+00');
INSERT INTO public.django_migrations VALUES (3, 'ledger', '0001_initial', '2027-01-04 18:33:05.798284+00');
INSERT INTO public.django_migrations VALUES (4, 'ledger', '0002_presets', '2027-01-04 18:33:05.827719+00');
INSERT INTO public.django_migrations VALUES (5, 'alerts', '0001_initial', '2027-01-04 18:33:05.88412+00');
INSERT INTO public.django_migrations VALUES (6, 'alerts', '0002_broker', '2027-01-04 18:33:05.933463+00');
INSERT INTO public.django_migrations VALUES (7, 'contenttypes', '0001_initial', '2027-01-04 18:33:05.954874+00');
INSERT INTO public.django_migrations VALUES (8, 'contenttypes', '0002_remove_content_type_name', '2027-01-04 18:33:05.98189+00');
INSERT INTO public.django_migrations VALUES (9, 'auth', '0001_initial', '2027-01-04 18:33:06.015899+00');
INSERT INTO public.django_migrations VALUES (10, 'auth', '0002_alter_permission_name_max_length', '2027-01-04 18:33:06.021865+00');
INSERT INTO public.django_migrations VALUES (11, 'auth', '0003_alter_user_email_max_length', '2027-01-04 18:33:06.030376+00');
INSERT INTO public.django_migrations VALUES (12, 'auth', '0004_alter_user_username_opts', '2027-01-04 18:33:06.041855+00');
INSERT INTO public.django_migrations VALUES (13, 'auth', '0005_alter_user_last_login_null', '2027-01-04 18:33:06.139558+00');
INSERT INTO public.django_migrations VALUES (14, 'auth', '0006_require_contenttypes_0002', '2027-01-04 18:33:06.140931+00');
INSERT INTO public.django_migrations VALUES (15, 'auth', '0007_alter_validators_add_error_messages', '2027-01-04 18:33:06.148396+00');
INSERT INTO public.django_migrations VALUES (16, 'auth', '0008_alter_user_username_max_length', '2027-01-04 18:33:06.155162+00');
INSERT INTO public.django_migrations VALUES (17, 'auth', '0009_alter_user_last_name_max_length', '2027-01-04 18:33:06.158032+00');
INSERT INTO public.django_migrations VALUES (18, 'auth', '0010_alter_group_name_max_length', '2027-01-04 18:33:06.169454+00');
INSERT INTO public.django_migrations VALUES (19, 'auth', '0011_update_proxy_permissions', '2027-01-04 18:33:06.196816+00');
INSERT INTO public.django_migrations VALUES (20, 'auth', '0012_alter_user_first_name_max_length', '2027-01-04 18:33:06.205502+00');
INSERT INTO public.django_migrations VALUES (21, 'axes', '0001_initial', '2027-01-04 18:33:06.221086+00');
INSERT INTO public.django_migrations VALUES (22, 'axes', '0002_auto_20151217_2044', '2027-01-04 18:33:06.274731+00');
INSERT INTO public.django_migrations VALUES (23, 'axes', '0003_auto_20160322_0929', '2027-01-04 18:33:06.287847+00');
INSERT INTO public.django_migrations VALUES (24, 'axes', '0004_auto_20181024_1538', '2027-01-04 18:33:06.303029+00');
INSERT INTO public.django_migrations VALUES (25, 'axes', '0005_remove_accessattempt_trusted', '2027-01-04 18:33:06.312444+00');
INSERT INTO public.django_migrations VALUES (26, 'axes', '0006_remove_accesslog_trusted', '2027-01-04 18:33:06.319855+00');
INSERT INTO public.django_migrations VALUES (27, 'axes', '0007_alter_accessattempt_unique_together', '2027-01-04 18:33:06.356946+00');
INSERT INTO public.django_migrations VALUES (28, 'axes', '0008_accessfailurelog', '2027-01-04 18:33:06.372365+00');
INSERT INTO public.django_migrations VALUES (29, 'axes', '0009_add_session_hash', '2027-01-04 18:33:06.377387+00');
INSERT INTO public.django_migrations VALUES (30, 'axes', '0010_accessattemptexpiration', '2027-01-04 18:33:06.383746+00');
INSERT INTO public.django_migrations VALUES (31, 'flags', '0001_initial', '2027-01-04 18:33:06.391338+00');
INSERT INTO public.django_migrations VALUES (32, 'pricing', '0001_initial', '2027-01-04 18:33:06.413829+00');
INSERT INTO public.django_migrations VALUES (33, 'pricing', '0002_stamp', '2027-01-04 18:33:06.417481+00');
INSERT INTO public.django_migrations VALUES (34, 'sessions', '0001_initial', '2027-01-04 18:33:06.420697+00');
INSERT INTO public.ledger_alert VALUES (1, 'threshold', '{"date": "2027-01-10", "percent": 80, "refused": false, "timezone": "America/New_York", "limit_usd": "12.00", "resets_at": "2027-01-11T05:00:00Z", "spent_usd": "9.75"}', NULL, '2027-01-10 12:00:00+00', NULL, NULL, NULL, 'acme', NULL);
INSERT INTO public.ledger_alert VALUES (2, 'threshold', '{"date": "2027-01-10", "percent": 80, "refused": false, "timezone": "UTC", "limit_usd": "5.00", "resets_at": "2027-01-11T00:00:00Z", "spent_usd": "4.50"}', NULL, '2027-01-10 12:01:00+00', NULL, NULL, NULL, 'beta', NULL);
INSERT INTO public.ledger_alert VALUES (3, 'threshold', '{"date": "2027-01-10", "percent": 100, "refused": true, "timezone": "UTC", "limit_usd": "5.00", "resets_at": "2027-01-11T00:00:00Z", "spent_usd": "4.50"}', NULL, '2027-01-10 12:01:00+00', NULL, NULL, NULL, 'beta', NULL);
INSERT INTO public.ledger_checkpoint VALUES ('01a2e1fa-0753-7a04-8f35-fa8e32ee07f8', '\x7b2270616765223a327d', '2027-01-10 12:00:00+00');
INSERT INTO public.ledger_daytotal VALUES ('acme', '2027-01-05', 1.506000000000, 0.000000000000, '{}');
INSERT INTO public.ledger_daytotal VALUES ('*', '2027-01-05', 1.506000000000, 0.000000000000, '{}');
INSERT INTO public.ledger_daytotal VALUES ('acme', '2027-01-10', 9.750000000000, 0.500000000000, '{"80 of 12.00"}');
INSERT INTO public.ledger_daytotal VALUES ('unlimited', '2027-01-10', 0.006000000000, 0.000000000000, '{}');
INSERT INTO public.ledger_daytotal VALUES ('*', '2027-01-10', 14.256000000000, 0.500000000000, '{}');
INSERT INTO public.ledger_daytotal VALUES ('beta', '2027-01-10', 4.500000000000, 0.000000000000, '{"80 of 5.00","100 of 5.00"}');
INSERT INTO public.ledger_feature VALUES ('default', 12, 150000, 0.500000000000, NULL, 4096, 120, 600, 2, 'stop', NULL, NULL, 3, 10, 1.5, 300, 'enforce', NULL, NULL, NULL, NULL, 0, NULL, 1, '2027-01-04 18:33:05.825319+00');
INSERT INTO public.ledger_feature VALUES ('coding-agent', 5000, 1000000000, 100.000000000000, NULL, 32000, 900, 43200, 25, 'ask', NULL, NULL, 5, 120, 3, 1800, 'enforce', NULL, NULL, NULL, NULL, 0, NULL, 1, '2027-01-04 18:33:05.826397+00');
INSERT INTO public.ledger_feature VALUES ('agent', NULL, NULL, 4.000000000000, NULL, 4096, 80000, NULL, NULL, 'stop', NULL, NULL, 3, 10, 1.5, 300, 'enforce', NULL, NULL, NULL, NULL, 0, NULL, 1, '2027-01-05 12:00:00+00');
INSERT INTO public.ledger_hold VALUES ('01a2e1fa-0761-72dc-8b26-473e404d846b', 1, 'settled', '2027-01-10', '2027-01-10', '2027-01-10 12:00:00+00', '2027-01-11 10:13:50+00', NULL, '2027-01-10 12:00:00+00', 80000, 3.000000000000, 3.000000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '4f6b3bfcc9bc74f5c3531051fdf0a291', 'agent', '01a2e1fa-074e-7b04-8129-732910af5c1c', 'acme');
INSERT INTO public.ledger_hold VALUES ('01a2e1fa-076c-70d2-87b3-46e64cbaa0be', 1, 'settled', '2027-01-10', '2027-01-10', '2027-01-10 12:00:00+00', '2027-01-11 10:13:50+00', NULL, '2027-01-10 12:00:00+00', 80000, 0.250000000000, 0.250000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'search', '1a547334-f67c-15bb-6b20-b9b16c05b93d', 1, NULL, NULL, NULL, NULL, NULL, '05777e6f5ae3002db133820cabf6db30', 'agent', '01a2e1fa-074e-7b04-8129-732910af5c1c', 'acme');
INSERT INTO public.ledger_hold VALUES ('01a2e1fa-078f-78d1-8e95-63d029ff917a', 1, 'settled', '2027-01-10', '2027-01-10', '2027-01-10 12:00:00+00', '2027-01-11 10:13:50+00', NULL, '2027-01-10 12:00:00+00', 80000, 2.000000000000, 2.000000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '0e45e5c4c1e4fb7da89f69570b3dacbd', 'agent', '01a2e1fa-0753-7a04-8f35-fa8e32ee07f8', 'acme');
INSERT INTO public.ledger_hold VALUES ('01a2e1fa-07b3-7a60-8716-25287c543a0f', NULL, 'settled', '2027-01-10', '2027-01-10', '2027-01-10 12:00:00+00', '2027-01-10 12:02:30+00', NULL, '2027-01-10 12:00:00+00', 120, 4.500000000000, 4.500000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '874950137d676fedf92ae57f6260dd13', 'default', NULL, 'acme');
INSERT INTO public.ledger_hold VALUES ('01a2e1fa-07c6-7d4c-8824-31348c39d99e', 1, 'open', '2027-01-10', '2027-01-10', '2027-01-10 12:00:00+00', '2027-01-11 10:13:50+00', '2027-01-11 10:13:22+00', NULL, 80000, 0.500000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'agent', '01a2e1fa-074e-7b04-8129-732910af5c1c', 'acme');
INSERT INTO public.ledger_hold VALUES ('01a2e1fa-07d0-7f52-8c01-43758002d5f1', NULL, 'expired', '2027-01-10', '2027-01-10', '2027-01-10 12:00:00+00', '2027-01-10 12:00:01+00', NULL, '2027-01-10 12:01:00+00', 120, 0.006000000000, 0.006000000000, true, 'model-o', NULL, NULL, 2877, 1000, 500, 1000, 500, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'default', NULL, 'unlimited');
INSERT INTO public.ledger_hold VALUES ('01a2e1fa-07e6-7888-8845-3828bf73cac1', NULL, 'released', '2027-01-10', '2027-01-10', '2027-01-10 12:01:00+00', '2027-01-10 12:03:30+00', NULL, '2027-01-10 12:01:00+00', 120, 7.000000000000, 0.000000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'default', NULL, 'unlimited');
INSERT INTO public.ledger_hold VALUES ('01a2e1fa-07f8-7317-8591-bad800165861', 1, 'settled', '2027-01-10', '2027-01-10', '2027-01-10 12:01:00+00', '2027-01-11 10:14:50+00', NULL, '2027-01-10 12:01:00+00', 80000, 1.000000000000, 1.000000000000, NULL, 'model-o', NULL, 'lab', 2877, 500000, 0, 500000, 0, true, NULL, NULL, NULL, NULL, true, NULL, NULL, NULL, NULL, '06660eeea91a2fd0afc8f9f14f1006fd', 'agent', '01a2e1fa-07fc-7d73-8057-2b85f72bd92f', 'beta');
INSERT INTO public.ledger_hold VALUES ('01a2e1fa-0808-74a1-86f1-b9d59be31174', NULL, 'settled', '2027-01-10', '2027-01-10', '2027-01-10 12:01:00+00', '2027-01-10 12:03:30+00', NULL, '2027-01-10 12:01:00+00', 120, 3.500000000000, 3.500000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '5e3a3115c015a3093f61153b4e58dfc2', 'default', NULL, 'beta');
INSERT INTO public.ledger_prunedtotal VALUES (1, 'acme', 'default', '2027-01-05', '2027-01-05', '', '', 1, 0, 0, 1.500000000000, 0.000000000000);
INSERT INTO public.ledger_prunedtotal VALUES (2, 'acme', 'agent', '2027-01-05', '2027-01-05', 'model-o', '', 1, 1000, 500, 0.006000000000, 0.000000000000);
INSERT INTO public.ledger_quartertotal VALUES ('2027-01-05 12:00:00+00', 1.506000000000, 1.506000000000);
INSERT INTO public.ledger_quartertotal VALUES ('2027-01-10 12:00:00+00', 14.256000000000, NULL);
INSERT INTO public.ledger_refusaltotal VALUES ('acme', '2027-01-10', 'run_budget', 1);
INSERT INTO public.ledger_refusaltotal VALUES ('beta', '2027-01-10', 'tenant_daily_limit', 1);
INSERT INTO public.ledger_repeat VALUES ('1a547334-f67c-15bb-6b20-b9b16c05b93d', 1, 1, NULL, '{}', '01a2e1fa-074e-7b04-8129-732910af5c1c');
INSERT INTO public.ledger_run VALUES ('01a2e1fa-0753-7a04-8f35-fa8e32ee07f8', 'bob', NULL, NULL, 'stopped', 1, NULL, NULL, NULL, 1, 0, 0, 2.000000000000, 0.000000000000, '2027-01-10 12:00:00+00', '2027-01-10 12:00:00+00', '2027-01-10 12:00:00+00', '2027-01-10 12:00:00+00', NULL, 'run_budget', '{"held": "0.00", "used": "2.00", "limit": "4.00", "detail": "The run has spent $2.00 of its $4.00 budget, and this call could cost $3.00.", "reason": "run_budget", "message": "This task reached its limit before it was finished.", "requested": "3.00"}', '{"used": "2.00", "limit": "4.00", "order": {"usd": "3.000000000000"}}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'acme', 'agent');
INSERT INTO public.ledger_run VALUES ('01a2e1fa-074e-7b04-8129-732910af5c1c', 'ada', NULL, NULL, 'running', 1, NULL, NULL, NULL, 2, 0, 0, 3.250000000000, 0.500000000000, '2027-01-10 12:00:00+00', '2027-01-10 12:00:00+00', '2027-01-10 12:00:00+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'acme', 'agent');
INSERT INTO public.ledger_run VALUES ('01a2e1fa-07fc-7d73-8057-2b85f72bd92f', NULL, '{"agent_key": "key 2"}', 2, 'stopped', 1, NULL, NULL, NULL, 1, 500000, 0, 1.000000000000, 0.000000000000, '2027-01-10 12:01:00+00', '2027-01-10 12:01:00+00', '2027-01-10 12:01:00+00', '2027-01-10 12:01:00+00', NULL, 'tenant_daily_limit', '{"held": "0.00", "used": "4.50", "limit": "5.00", "detail": "Tenant ''beta'' has spent $4.50 of its $5.00 daily limit, and this call could cost $1.00.", "reason": "tenant_daily_limit", "message": "Today''s usage limit has been reached. Please try again after it resets.", "requested": "1.00", "resets_at": "2027-01-11T00:00:00Z"}', '{"used": "4.50", "limit": "5.00", "order": {"ask": {"geo": null, "tier": null, "audio": false, "speed": null, "searches": 0, "cache_write": "any", "input_tokens": 500000, "file_searches": 0, "output_tokens": 0}, "model": "model-o", "provider": "lab"}}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'beta', 'agent');
INSERT INTO public.ledger_runevent VALUES (2, '2027-01-10 12:00:00+00', 'refusal', '{"held": "0.00", "tool": null, "used": "2.00", "limit": "4.00", "detail": "The run has spent $2.00 of its $4.00 budget, and this call could cost $3.00.", "reason": "run_budget", "message": "This task reached its limit before it was finished.", "requested": "3.00"}', '01a2e1fa-0753-7a04-8f35-fa8e32ee07f8');
INSERT INTO public.ledger_runevent VALUES (3, '2027-01-10 12:00:00+00', 'stop', '{"held": "0.00", "used": "2.00", "limit": "4.00", "detail": "The run has spent $2.00 of its $4.00 budget, and this call could cost $3.00.", "reason": "run_budget", "message": "This task reached its limit before it was finished.", "requested": "3.00"}', '01a2e1fa-0753-7a04-8f35-fa8e32ee07f8');
INSERT INTO public.ledger_runevent VALUES (4, '2027-01-10 12:01:00+00', 'refusal', '{"held": "0.00", "used": "4.50", "limit": "5.00", "model": "model-o", "detail": "Tenant ''beta'' has spent $4.50 of its $5.00 daily limit, and this call could cost $1.00.", "reason": "tenant_daily_limit", "message": "Today''s usage limit has been reached. Please try again after it resets.", "requested": "1.00", "resets_at": "2027-01-11T00:00:00Z"}', '01a2e1fa-07fc-7d73-8057-2b85f72bd92f');
INSERT INTO public.ledger_runevent VALUES (5, '2027-01-10 12:01:00+00', 'stop', '{"held": "0.00", "used": "4.50", "limit": "5.00", "detail": "Tenant ''beta'' has spent $4.50 of its $5.00 daily limit, and this call could cost $1.00.", "reason": "tenant_daily_limit", "message": "Today''s usage limit has been reached. Please try again after it resets.", "requested": "1.00", "resets_at": "2027-01-11T00:00:00Z"}', '01a2e1fa-07fc-7d73-8057-2b85f72bd92f');
INSERT INTO public.ledger_stoptotal VALUES ('2027-01-10', 'run_budget', 1);
INSERT INTO public.ledger_stoptotal VALUES ('2027-01-10', 'tenant_daily_limit', 1);
INSERT INTO public.ledger_usagetotal VALUES ('acme', '2027-01-05', 'agent', 'model-o', '', 1, 1000, 500, 0.006000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('*', '2027-01-05', 'agent', 'model-o', '', 1, 1000, 500, 0.006000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('acme', '2027-01-05', 'default', '', '', 1, 0, 0, 1.500000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('*', '2027-01-05', 'default', '', '', 1, 0, 0, 1.500000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('acme', '2027-01-10', 'agent', 'tool:search', '', 1, 0, 0, 0.250000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('*', '2027-01-10', 'agent', 'tool:search', '', 1, 0, 0, 0.250000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('acme', '2027-01-10', 'agent', '', '', 2, 0, 0, 5.000000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('*', '2027-01-10', 'agent', '', '', 2, 0, 0, 5.000000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('acme', '2027-01-10', 'default', '', '', 1, 0, 0, 4.500000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('unlimited', '2027-01-10', 'default', 'model-o', '', 1, 1000, 500, 0.006000000000, 0.006000000000);
INSERT INTO public.ledger_usagetotal VALUES ('*', '2027-01-10', 'default', 'model-o', '', 1, 1000, 500, 0.006000000000, 0.006000000000);
INSERT INTO public.ledger_usagetotal VALUES ('beta', '2027-01-10', 'agent', 'model-o', 'lab', 1, 500000, 0, 1.000000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('*', '2027-01-10', 'agent', 'model-o', 'lab', 1, 500000, 0, 1.000000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('beta', '2027-01-10', 'default', '', '', 1, 0, 0, 3.500000000000, 0.000000000000);
INSERT INTO public.ledger_usagetotal VALUES ('*', '2027-01-10', 'default', '', '', 2, 0, 0, 8.000000000000, 0.000000000000);
INSERT INTO public.pricing_price VALUES (2877, 'operator', '', 'model-o', '{model-o}', false, '2027-01-05 12:00:00+00', NULL, NULL, 2.000000000000, 8.000000000000, 0.500000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}', NULL, NULL, '{}');
INSERT INTO public.pricing_price VALUES (2878, 'operator', '', 'model-cheap', '{model-cheap}', false, '2027-01-05 12:00:00+00', NULL, NULL, 0.200000000000, 0.800000000000, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}', NULL, NULL, '{}');
INSERT INTO public.pricing_provider VALUES (1, 'lab', 'openai', 'http://127.0.0.1:9/v1', 'gAAAAABrO-Xk91NqSH6pXDaFVxNi1PFHaKrnzywghWvD2vDY0icqDmHcfoyJjy-Iyy2WB1af4fTUkik1FPAgrAcwGdWZfISSSQ==');
INSERT INTO public.pricing_stamp VALUES ('b97a8e23-644c-4016-9047-21562a6a3ed1');
INSERT INTO public.tenants_apikey VALUES (1, 'b72d4c46a40938c66f87b15fedef0cf3875e67ce74024608f2dd43f5ade3f485', 'sb_admin_8b44', 'root', 'admin', NULL, '2027-01-05 12:00:00+00', NULL, NULL);
INSERT INTO public.tenants_apikey VALUES (2, '5c721e22c639233369df0f5010b4a86d32301ec0dc745059b0206357651a8b88', 'sb_agent_f7c4', '', 'agent', 'agent', '2027-01-10 12:01:00+00', NULL, 'beta');
INSERT INTO public.tenants_auditentry VALUES (1, '2027-01-05 12:00:00+00', 'test', 'key.create', '1', '', NULL, '{"name": "root", "role": "admin", "feature": null, "tenant_id": null}');
INSERT INTO public.tenants_auditentry VALUES (2, '2027-01-05 12:00:00+00', 'key 1 (root)', 'price.set', 'model-o', '', NULL, '{"model": "model-o", "provider": "", "effective_from": "2027-01-05T12:00:00Z", "input_per_mtok": "2.00", "output_per_mtok": "8.00", "cache_read_per_mtok": "0.50"}');
INSERT INTO public.tenants_auditentry VALUES (3, '2027-01-05 12:00:00+00', 'key 1 (root)', 'price.set', 'model-cheap', '', NULL, '{"model": "model-cheap", "provider": "", "effective_from": "2027-01-05T12:00:00Z", "input_per_mtok": "0.20", "output_per_mtok": "0.80"}');
INSERT INTO public.tenants_auditentry VALUES (4, '2027-01-05 12:00:00+00', 'key 1 (root)', 'provider.create', 'lab', '', NULL, '{"base_url": "http://127.0.0.1:9/v1", "protocol": "openai"}');
INSERT INTO public.tenants_auditentry VALUES (5, '2027-01-05 12:00:00+00', 'key 1 (root)', 'global.update', 'global', '', '{"timezone": "UTC", "daily_limit_usd": null}', '{"timezone": "Asia/Tokyo", "daily_limit_usd": "1000.00"}');
INSERT INTO public.tenants_auditentry VALUES (6, '2027-01-05 12:00:00+00', 'key 1 (root)', 'tenant.create', 'acme', '', NULL, '{"name": "", "timezone": "America/New_York", "alert_percents": [80, 100], "daily_limit_usd": "10.00", "extra_today_usd": "0.00", "runs_per_user_per_minute": 10}');
INSERT INTO public.tenants_auditentry VALUES (7, '2027-01-05 12:00:00+00', 'key 1 (root)', 'tenant.create', 'beta', '', NULL, '{"name": "", "timezone": "UTC", "alert_percents": [80, 100], "daily_limit_usd": "5.00", "extra_today_usd": "0.00", "runs_per_user_per_minute": 10}');
INSERT INTO public.tenants_auditentry VALUES (8, '2027-01-05 12:00:00+00', 'key 1 (root)', 'tenant.create', 'unlimited', '', NULL, '{"name": "", "timezone": "UTC", "alert_percents": [80, 100], "daily_limit_usd": null, "extra_today_usd": "0.00", "runs_per_user_per_minute": 10}');
INSERT INTO public.tenants_auditentry VALUES (9, '2027-01-05 12:00:00+00', 'key 1 (root)', 'feature.create', 'agent', '', NULL, '{"max_usd": "4.00", "on_limit": "stop", "max_steps": null, "rate_mode": "enforce", "deadline_s": null, "max_tokens": null, "max_call_usd": null, "repeat_limit": null, "rate_multiple": 3, "call_timeout_s": 80000, "fallback_model": null, "rate_sustain_s": 10, "slow_burn_multiple": 1.5, "normal_tokens_per_s": null, "slow_burn_sustain_s": 300, "default_output_tokens": 4096}');
INSERT INTO public.tenants_auditentry VALUES (10, '2027-01-10 12:00:00+00', 'test', 'detail.prune', 'older than 3 days', '', NULL, '{"runs": 1, "holds": 2}');
INSERT INTO public.tenants_auditentry VALUES (11, '2027-01-10 12:00:00+00', 'key 1 (root)', 'tenant.update', 'acme', '', '{"extra_today_usd": "0.00"}', '{"extra_today_usd": "2.00"}');
INSERT INTO public.tenants_auditentry VALUES (12, '2027-01-10 12:01:00+00', 'key 1 (root)', 'key.create', '2', '', NULL, '{"name": "", "role": "agent", "feature": "agent", "tenant_id": "beta"}');
INSERT INTO public.tenants_ceiling VALUES ('*', 'Asia/Tokyo', 1000.000000000000, '{80,100}', 0.000000000000, NULL, '2027-01-05', '2027-01-06 00:00:00+00', 2, NULL);
INSERT INTO public.tenants_heartbeat VALUES ('supervisor', '2027-01-10 12:01:00+00');
INSERT INTO public.tenants_installation VALUES (1, '53b00034eeae8a788c6ab0b2f93e97d08ec16b740a61911ae050989eba0f15d9');
INSERT INTO public.tenants_tenant VALUES ('beta', 'UTC', 5.000000000000, '{80,100}', 0.000000000000, NULL, NULL, NULL, 1, '', 10, '2027-01-05 12:00:00+00');
INSERT INTO public.tenants_tenant VALUES ('unlimited', 'UTC', NULL, '{80,100}', 0.000000000000, NULL, NULL, NULL, 1, '', 10, '2027-01-05 12:00:00+00');
INSERT INTO public.tenants_tenant VALUES ('acme', 'America/New_York', 10.000000000000, '{80,100}', 2.000000000000, '2027-01-10', NULL, NULL, 2, '', 10, '2027-01-05 12:00:00+00');
SELECT pg_catalog.setval('public.alerts_channel_id_seq', 1, false);
SELECT pg_catalog.setval('public.alerts_delivery_id_seq', 1, false);
SELECT pg_catalog.setval('public.auth_group_id_seq', 1, false);
SELECT pg_catalog.setval('public.auth_group_permissions_id_seq', 1, false);
SELECT pg_catalog.setval('public.auth_permission_id_seq', 148, true);
SELECT pg_catalog.setval('public.axes_accessattempt_id_seq', 1, false);
SELECT pg_catalog.setval('public.axes_accessfailurelog_id_seq', 1, false);
SELECT pg_catalog.setval('public.axes_accesslog_id_seq', 1, false);
SELECT pg_catalog.setval('public.django_content_type_id_seq', 37, true);
SELECT pg_catalog.setval('public.django_migrations_id_seq', 34, true);
SELECT pg_catalog.setval('public.flags_switch_id_seq', 1, false);
SELECT pg_catalog.setval('public.ledger_alert_id_seq', 3, true);
SELECT pg_catalog.setval('public.ledger_correction_id_seq', 1, false);
SELECT pg_catalog.setval('public.ledger_prunedtotal_id_seq', 2, true);
SELECT pg_catalog.setval('public.ledger_runevent_id_seq', 5, true);
SELECT pg_catalog.setval('public.pricing_bundle_id_seq', 1, false);
SELECT pg_catalog.setval('public.pricing_price_id_seq', 2878, true);
SELECT pg_catalog.setval('public.pricing_provider_id_seq', 1, true);
SELECT pg_catalog.setval('public.pricing_toolprice_id_seq', 1, false);
SELECT pg_catalog.setval('public.tenants_apikey_id_seq', 2, true);
SELECT pg_catalog.setval('public.tenants_auditentry_id_seq', 12, true);
SELECT pg_catalog.setval('public.tenants_installation_id_seq', 1, true);
SELECT pg_catalog.setval('public.tenants_person_id_seq', 1, false);
ALTER TABLE ONLY pgmq.meta
    ADD CONSTRAINT meta_queue_name_key UNIQUE (queue_name);
ALTER TABLE ONLY pgmq.notify_insert_throttle
    ADD CONSTRAINT notify_insert_throttle_queue_name_key UNIQUE (queue_name);
ALTER TABLE ONLY pgmq.topic_bindings
    ADD CONSTRAINT topic_bindings_unique_pattern_queue UNIQUE (pattern, queue_name);
ALTER TABLE ONLY public.ledger_alert
    ADD CONSTRAINT alert_once UNIQUE (once);
ALTER TABLE ONLY public.alerts_channel
    ADD CONSTRAINT alerts_channel_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alerts_delivery
    ADD CONSTRAINT alerts_delivery_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.auth_group
    ADD CONSTRAINT auth_group_name_key UNIQUE (name);
ALTER TABLE ONLY public.auth_group_permissions
    ADD CONSTRAINT auth_group_permissions_group_id_permission_id_0cd325b0_uniq UNIQUE (group_id, permission_id);
ALTER TABLE ONLY public.auth_group_permissions
    ADD CONSTRAINT auth_group_permissions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.auth_group
    ADD CONSTRAINT auth_group_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.auth_permission
    ADD CONSTRAINT auth_permission_content_type_id_codename_01ab375a_uniq UNIQUE (content_type_id, codename);
ALTER TABLE ONLY public.auth_permission
    ADD CONSTRAINT auth_permission_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.axes_accessattempt
    ADD CONSTRAINT axes_accessattempt_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.axes_accessattempt
    ADD CONSTRAINT axes_accessattempt_username_ip_address_user_agent_8ea22282_uniq UNIQUE (username, ip_address, user_agent);
ALTER TABLE ONLY public.axes_accessattemptexpiration
    ADD CONSTRAINT axes_accessattemptexpiration_pkey PRIMARY KEY (access_attempt_id);
ALTER TABLE ONLY public.axes_accessfailurelog
    ADD CONSTRAINT axes_accessfailurelog_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.axes_accesslog
    ADD CONSTRAINT axes_accesslog_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alerts_delivery
    ADD CONSTRAINT delivery_once UNIQUE (alert_id, channel_id);
ALTER TABLE ONLY public.django_content_type
    ADD CONSTRAINT django_content_type_app_label_model_76bd3d3b_uniq UNIQUE (app_label, model);
ALTER TABLE ONLY public.django_content_type
    ADD CONSTRAINT django_content_type_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.django_migrations
    ADD CONSTRAINT django_migrations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.django_session
    ADD CONSTRAINT django_session_pkey PRIMARY KEY (session_key);
ALTER TABLE ONLY public.flags_switch
    ADD CONSTRAINT flags_switch_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ledger_alert
    ADD CONSTRAINT ledger_alert_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ledger_checkpoint
    ADD CONSTRAINT ledger_checkpoint_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY public.ledger_correction
    ADD CONSTRAINT ledger_correction_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ledger_daytotal
    ADD CONSTRAINT ledger_daytotal_pkey PRIMARY KEY (scope, date);
ALTER TABLE ONLY public.ledger_feature
    ADD CONSTRAINT ledger_feature_pkey PRIMARY KEY (slug);
ALTER TABLE ONLY public.ledger_hold
    ADD CONSTRAINT ledger_hold_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ledger_prunedtotal
    ADD CONSTRAINT ledger_prunedtotal_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ledger_quartertotal
    ADD CONSTRAINT ledger_quartertotal_pkey PRIMARY KEY (starts_at);
ALTER TABLE ONLY public.ledger_refusaltotal
    ADD CONSTRAINT ledger_refusaltotal_pkey PRIMARY KEY (scope, date, reason);
ALTER TABLE ONLY public.ledger_repeat
    ADD CONSTRAINT ledger_repeat_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ledger_run
    ADD CONSTRAINT ledger_run_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ledger_runevent
    ADD CONSTRAINT ledger_runevent_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ledger_stoptotal
    ADD CONSTRAINT ledger_stoptotal_pkey PRIMARY KEY (date, reason);
ALTER TABLE ONLY public.ledger_unpricedmodel
    ADD CONSTRAINT ledger_unpricedmodel_pkey PRIMARY KEY (model);
ALTER TABLE ONLY public.ledger_usagetotal
    ADD CONSTRAINT ledger_usagetotal_pkey PRIMARY KEY (scope, date, feature, model, provider);
ALTER TABLE ONLY public.pricing_bundle
    ADD CONSTRAINT pricing_bundle_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pricing_price
    ADD CONSTRAINT pricing_price_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pricing_provider
    ADD CONSTRAINT pricing_provider_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pricing_provider
    ADD CONSTRAINT pricing_provider_slug_key UNIQUE (slug);
ALTER TABLE ONLY public.pricing_toolprice
    ADD CONSTRAINT pricing_toolprice_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pricing_toolprice
    ADD CONSTRAINT pricing_toolprice_tool_key UNIQUE (tool);
ALTER TABLE ONLY public.ledger_prunedtotal
    ADD CONSTRAINT pruned_once UNIQUE (date, tenant_id, feature_id, global_date, model, provider);
ALTER TABLE ONLY public.flags_switch
    ADD CONSTRAINT switch_once UNIQUE (scope, name);
ALTER TABLE ONLY public.tenants_apikey
    ADD CONSTRAINT tenants_apikey_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.tenants_apikey
    ADD CONSTRAINT tenants_apikey_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tenants_auditentry
    ADD CONSTRAINT tenants_auditentry_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tenants_ceiling
    ADD CONSTRAINT tenants_ceiling_pkey PRIMARY KEY (slug);
ALTER TABLE ONLY public.tenants_heartbeat
    ADD CONSTRAINT tenants_heartbeat_pkey PRIMARY KEY (role);
ALTER TABLE ONLY public.tenants_installation
    ADD CONSTRAINT tenants_installation_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tenants_person
    ADD CONSTRAINT tenants_person_email_key UNIQUE (email);
ALTER TABLE ONLY public.tenants_person
    ADD CONSTRAINT tenants_person_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tenants_tenant
    ADD CONSTRAINT tenants_tenant_pkey PRIMARY KEY (slug);
CREATE INDEX idx_notify_throttle_active ON pgmq.notify_insert_throttle USING btree (queue_name, last_notified_at) WHERE (throttle_interval_ms > 0);
CREATE INDEX idx_topic_bindings_covering ON pgmq.topic_bindings USING btree (pattern) INCLUDE (queue_name, compiled_regex);
CREATE INDEX alert_open ON public.ledger_alert USING btree (id) WHERE (acknowledged_at IS NULL);
CREATE INDEX alert_tenant ON public.ledger_alert USING btree (tenant_id, id);
CREATE INDEX alert_unrouted ON public.ledger_alert USING btree (id) WHERE (routed_at IS NULL);
CREATE INDEX alerts_channel_tenant_id_524e0d45 ON public.alerts_channel USING btree (tenant_id);
CREATE INDEX alerts_channel_tenant_id_524e0d45_like ON public.alerts_channel USING btree (tenant_id varchar_pattern_ops);
CREATE INDEX alerts_delivery_channel_id_8851c777 ON public.alerts_delivery USING btree (channel_id);
CREATE INDEX audit_action ON public.tenants_auditentry USING btree (action, id);
CREATE INDEX audit_actor ON public.tenants_auditentry USING btree (actor, id);
CREATE INDEX audit_target ON public.tenants_auditentry USING btree (target, id);
CREATE INDEX auth_group_name_a6ea08ec_like ON public.auth_group USING btree (name varchar_pattern_ops);
CREATE INDEX auth_group_permissions_group_id_b120cbf9 ON public.auth_group_permissions USING btree (group_id);
CREATE INDEX auth_group_permissions_permission_id_84c5c92e ON public.auth_group_permissions USING btree (permission_id);
CREATE INDEX auth_permission_content_type_id_2f476e4b ON public.auth_permission USING btree (content_type_id);
CREATE INDEX axes_accessattempt_ip_address_10922d9c ON public.axes_accessattempt USING btree (ip_address);
CREATE INDEX axes_accessattempt_user_agent_ad89678b ON public.axes_accessattempt USING btree (user_agent);
CREATE INDEX axes_accessattempt_user_agent_ad89678b_like ON public.axes_accessattempt USING btree (user_agent varchar_pattern_ops);
CREATE INDEX axes_accessattempt_username_3f2d4ca0 ON public.axes_accessattempt USING btree (username);
CREATE INDEX axes_accessattempt_username_3f2d4ca0_like ON public.axes_accessattempt USING btree (username varchar_pattern_ops);
CREATE INDEX axes_accessfailurelog_ip_address_2e9f5a7f ON public.axes_accessfailurelog USING btree (ip_address);
CREATE INDEX axes_accessfailurelog_user_agent_ea145dda ON public.axes_accessfailurelog USING btree (user_agent);
CREATE INDEX axes_accessfailurelog_user_agent_ea145dda_like ON public.axes_accessfailurelog USING btree (user_agent varchar_pattern_ops);
CREATE INDEX axes_accessfailurelog_username_a8b7e8a4 ON public.axes_accessfailurelog USING btree (username);
CREATE INDEX axes_accessfailurelog_username_a8b7e8a4_like ON public.axes_accessfailurelog USING btree (username varchar_pattern_ops);
CREATE INDEX axes_accesslog_ip_address_86b417e5 ON public.axes_accesslog USING btree (ip_address);
CREATE INDEX axes_accesslog_user_agent_0e659004 ON public.axes_accesslog USING btree (user_agent);
CREATE INDEX axes_accesslog_user_agent_0e659004_like ON public.axes_accesslog USING btree (user_agent varchar_pattern_ops);
CREATE INDEX axes_accesslog_username_df93064b ON public.axes_accesslog USING btree (username);
CREATE INDEX axes_accesslog_username_df93064b_like ON public.axes_accesslog USING btree (username varchar_pattern_ops);
CREATE INDEX correction_hold ON public.ledger_correction USING btree (hold_id);
CREATE INDEX day_date ON public.ledger_daytotal USING btree (date);
CREATE INDEX delivery_due ON public.alerts_delivery USING btree (channel_id, rank, next_try_at, id) WHERE ((state)::text = 'pending'::text);
CREATE INDEX delivery_failed ON public.alerts_delivery USING btree (id) WHERE ((state)::text = 'failed'::text);
CREATE INDEX django_session_expire_date_a5c62663 ON public.django_session USING btree (expire_date);
CREATE INDEX django_session_session_key_c0390e0f_like ON public.django_session USING btree (session_key varchar_pattern_ops);
CREATE INDEX event_run ON public.ledger_runevent USING btree (run_id, id);
CREATE INDEX hold_due ON public.ledger_hold USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX hold_estimated ON public.ledger_hold USING btree (id) WHERE estimated;
CREATE UNIQUE INDEX hold_idempotency ON public.ledger_hold USING btree (idempotency_id) WHERE (idempotency_id IS NOT NULL);
CREATE INDEX hold_run ON public.ledger_hold USING btree (run_id, id) WHERE (run_id IS NOT NULL);
CREATE INDEX hold_tenant ON public.ledger_hold USING btree (tenant_id, id);
CREATE INDEX ledger_feature_slug_24f4bc7d_like ON public.ledger_feature USING btree (slug varchar_pattern_ops);
CREATE INDEX ledger_unpricedmodel_asked_at_a02ae798 ON public.ledger_unpricedmodel USING btree (asked_at);
CREATE INDEX ledger_unpricedmodel_model_546503e5_like ON public.ledger_unpricedmodel USING btree (model text_pattern_ops);
CREATE INDEX price_history ON public.pricing_price USING btree (model, provider, effective_from);
CREATE INDEX price_names ON public.pricing_price USING gin (names) WITH (fastupdate=off);
CREATE INDEX pricing_provider_slug_969abe2a_like ON public.pricing_provider USING btree (slug varchar_pattern_ops);
CREATE INDEX pricing_toolprice_tool_b1e1dec4_like ON public.pricing_toolprice USING btree (tool varchar_pattern_ops);
CREATE INDEX repeat_run ON public.ledger_repeat USING btree (run_id);
CREATE INDEX run_feature ON public.ledger_run USING btree (feature_id, state, id);
CREATE UNIQUE INDEX run_idempotency ON public.ledger_run USING btree (idempotency_id) WHERE (idempotency_id IS NOT NULL);
CREATE INDEX run_observed ON public.ledger_run USING btree (feature_id, id) WHERE (observed IS NOT NULL);
CREATE UNIQUE INDEX run_of_agent_key ON public.ledger_run USING btree (agent_key_id) WHERE ((agent_key_id IS NOT NULL) AND (ended_at IS NULL));
CREATE INDEX run_reason ON public.ledger_run USING btree (stop_reason, id) WHERE (stop_reason IS NOT NULL);
CREATE INDEX run_state ON public.ledger_run USING btree (state, id);
CREATE INDEX run_tenant ON public.ledger_run USING btree (tenant_id, id);
CREATE INDEX run_user ON public.ledger_run USING btree ("user", tenant_id, started_at) WHERE ("user" IS NOT NULL);
CREATE INDEX run_waiting ON public.ledger_run USING btree (stop_reason, id) WHERE ((state)::text = 'stopped'::text);
CREATE INDEX switch_engaged ON public.flags_switch USING btree (scope, name) WHERE engaged;
CREATE INDEX tenants_apikey_digest_81fd075d_like ON public.tenants_apikey USING btree (digest varchar_pattern_ops);
CREATE INDEX tenants_apikey_tenant_id_93769949 ON public.tenants_apikey USING btree (tenant_id);
CREATE INDEX tenants_apikey_tenant_id_93769949_like ON public.tenants_apikey USING btree (tenant_id varchar_pattern_ops);
CREATE INDEX tenants_auditentry_at_0e768298 ON public.tenants_auditentry USING btree (at);
CREATE INDEX tenants_ceiling_slug_7dfe3985_like ON public.tenants_ceiling USING btree (slug varchar_pattern_ops);
CREATE INDEX tenants_heartbeat_role_8d8dacb8_like ON public.tenants_heartbeat USING btree (role varchar_pattern_ops);
CREATE INDEX tenants_person_email_87548502_like ON public.tenants_person USING btree (email varchar_pattern_ops);
CREATE INDEX tenants_tenant_created_at_0c9ade02 ON public.tenants_tenant USING btree (created_at);
CREATE INDEX tenants_tenant_slug_0a9b71e6_like ON public.tenants_tenant USING btree (slug varchar_pattern_ops);
CREATE INDEX usage_date ON public.ledger_usagetotal USING btree (date);
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.tenants_auditentry FOR EACH STATEMENT EXECUTE FUNCTION public.spendbrake_refuse_change();
CREATE TRIGGER restamp AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.pricing_bundle FOR EACH STATEMENT EXECUTE FUNCTION public.pricing_restamp();
CREATE TRIGGER restamp AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.pricing_price FOR EACH STATEMENT EXECUTE FUNCTION public.pricing_restamp();
CREATE TRIGGER restamp AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.pricing_provider FOR EACH STATEMENT EXECUTE FUNCTION public.pricing_restamp();
CREATE TRIGGER restamp AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.pricing_toolprice FOR EACH STATEMENT EXECUTE FUNCTION public.pricing_restamp();
ALTER TABLE ONLY pgmq.notify_insert_throttle
    ADD CONSTRAINT notify_insert_throttle_meta_queue_name_fk FOREIGN KEY (queue_name) REFERENCES pgmq.meta(queue_name) ON DELETE CASCADE;
ALTER TABLE ONLY pgmq.topic_bindings
    ADD CONSTRAINT topic_bindings_meta_queue_name_fk FOREIGN KEY (queue_name) REFERENCES pgmq.meta(queue_name) ON DELETE CASCADE;
ALTER TABLE ONLY public.alerts_channel
    ADD CONSTRAINT alerts_channel_tenant_id_524e0d45_fk_tenants_tenant_slug FOREIGN KEY (tenant_id) REFERENCES public.tenants_tenant(slug) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY public.alerts_delivery
    ADD CONSTRAINT alerts_delivery_channel_id_8851c777_fk_alerts_channel_id FOREIGN KEY (channel_id) REFERENCES public.alerts_channel(id) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY public.auth_group_permissions
    ADD CONSTRAINT auth_group_permissio_permission_id_84c5c92e_fk_auth_perm FOREIGN KEY (permission_id) REFERENCES public.auth_permission(id) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY public.auth_group_permissions
    ADD CONSTRAINT auth_group_permissions_group_id_b120cbf9_fk_auth_group_id FOREIGN KEY (group_id) REFERENCES public.auth_group(id) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY public.auth_permission
    ADD CONSTRAINT auth_permission_content_type_id_2f476e4b_fk_django_co FOREIGN KEY (content_type_id) REFERENCES public.django_content_type(id) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY public.axes_accessattemptexpiration
    ADD CONSTRAINT axes_accessattemptex_access_attempt_id_6b73a47a_fk_axes_acce FOREIGN KEY (access_attempt_id) REFERENCES public.axes_accessattempt(id) DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY public.tenants_apikey
    ADD CONSTRAINT tenants_apikey_tenant_id_93769949_fk_tenants_tenant_slug FOREIGN KEY (tenant_id) REFERENCES public.tenants_tenant(slug) DEFERRABLE INITIALLY DEFERRED;
GRANT USAGE ON SCHEMA pgmq TO pg_monitor;
GRANT SELECT ON TABLE pgmq.meta TO pg_monitor;
GRANT SELECT ON TABLE pgmq.notify_insert_throttle TO pg_monitor;
GRANT SELECT ON TABLE pgmq.topic_bindings TO pg_monitor;
ALTER DEFAULT PRIVILEGES FOR ROLE spendbrake IN SCHEMA pgmq GRANT SELECT ON SEQUENCES  TO pg_monitor;
ALTER DEFAULT PRIVILEGES FOR ROLE spendbrake IN SCHEMA pgmq GRANT SELECT ON TABLES  TO pg_monitor;
