-- The numbers and times that a text may stand for. This mirrors core/quantities.py, whose patterns it uses.

-- The start and the end of each day or month that a text may mean, in seconds since 1970.
CREATE OR REPLACE FUNCTION binsim._days(word text) RETURNS TABLE (starts numeric, ends numeric)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE ROWS 1 AS $$
DECLARE
    spelling text[];  -- a pattern, and the order of its parts
    parts text[];
    month_part text;
    year integer;
    month integer;
    day integer;
    first_day date;
    next_month date;
BEGIN
    FOREACH spelling SLICE 1 IN ARRAY {{DAY_SPELLINGS}} LOOP
        CONTINUE WHEN word !~ spelling[1];
        parts := regexp_match(word, spelling[1]);
        year := parts[strpos(spelling[2], 'y')];
        month_part := parts[strpos(spelling[2], 'm')];
        month := CASE WHEN month_part < 'a' THEN month_part ELSE {{MONTHS}}::jsonb ->> month_part END;
        day := parts[strpos(spelling[2], 'd')];
        CONTINUE WHEN (year > 0 AND month BETWEEN 1 AND 12) IS NOT TRUE;
        first_day := make_date(year, month, 1);
        next_month := first_day + interval '1 month';
        CONTINUE WHEN day NOT BETWEEN 1 AND next_month - first_day;
        starts := (first_day + coalesce(day, 1) - 1 - DATE '1970-01-01')::numeric * {{DAY_SECONDS}};
        ends := starts + CASE WHEN day IS NULL THEN next_month - first_day ELSE 1 END * {{DAY_SECONDS}};
        RETURN NEXT;
    END LOOP;
END $$;

-- Every number, time or reading of a clock that a folded text may mean. A bare day reaches from `low` to `high`.
CREATE OR REPLACE FUNCTION binsim._readings(word text) RETURNS TABLE (kind text, low numeric, high numeric)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE ROWS 1 AS $$
DECLARE
    spelling text[];  -- a pattern, and the mark that groups its thousands
    clock text[];  -- all of it, hour, minute, second, "a" or "p", and the zone's sign, hours and minutes
    hour integer;
    seconds numeric;
BEGIN
    IF length(word) > {{LONGEST_QUANTITY}} OR word !~ '[0-9]' THEN
        RETURN;
    END IF;
    FOREACH spelling SLICE 1 IN ARRAY {{NUMBER_SPELLINGS}} LOOP
        IF word ~ spelling[1] THEN
            kind := 'number';
            low := replace(replace(word, spelling[2], ''), ',', '.');
            high := low;
            RETURN NEXT;
        END IF;
    END LOOP;
    IF kind IS NOT NULL THEN
        RETURN;
    END IF;

    clock := CASE WHEN strpos(word, ':') > 0 THEN regexp_match(word, '(' || {{CLOCK}} || ')') END;
    IF clock IS NULL THEN
        RETURN QUERY SELECT DISTINCT 'time', d.starts, d.ends - 1e-9 FROM binsim._days(word) d;
        RETURN;
    END IF;
    hour := clock[2];
    IF hour > (CASE WHEN clock[5] IS NULL THEN 23 ELSE 12 END) THEN
        RETURN;
    END IF;
    hour := CASE clock[5] WHEN 'a' THEN hour % 12 WHEN 'p' THEN hour % 12 + 12 ELSE hour END;
    seconds := 3600 * hour + 60 * clock[3]::integer + coalesce(clock[4]::numeric, 0)
        - coalesce((clock[6] || '1')::integer * (3600 * clock[7]::integer + 60 * coalesce(clock[8]::integer, 0)), 0);
    IF clock[1] = word THEN
        RETURN QUERY SELECT 'clock', seconds, seconds;
    ELSE
        RETURN QUERY SELECT DISTINCT 'time', d.starts + seconds, d.starts + seconds
        FROM binsim._days(left(word, -length(clock[1]))) d;
    END IF;
END $$;
