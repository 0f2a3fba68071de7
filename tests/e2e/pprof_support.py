"""Decodes a pprof file, and checks it against what Parca and Pyroscope demand."""
import collections
import gzip
import time

SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING = range(1, 7)
TIME_NANOS, DURATION_NANOS = 9, 10


def take_number(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        shift, at = shift + 7, at + 1
        if data[at - 1] < 0x80:
            return value - (value >> 63 << 64), at


def numbers(data):
    at, values = 0, []
    while at < len(data):
        value, at = take_number(data, at)
        values.append(value)
    return values


def fields(data):
    at, found = 0, collections.defaultdict(list)
    while at < len(data):
        key, at = take_number(data, at)
        value, at = take_number(data, at)
        if key & 7 == 2:
            value, at = data[at:at + value], at + value
        found[key >> 3].append(value)
    return found


def check_for_servers(test, packed, is_difference=False):
    """Returns the totals by sample type."""
    data = gzip.decompress(packed)
    profile = fields(data)
    samples = [fields(sample) for sample in profile[SAMPLE]]
    test.assertLessEqual(len(data), 4 << 20)
    test.assertLessEqual(len(samples), 16000)
    for table in MAPPING, LOCATION, FUNCTION:
        ids = [fields(entry)[1][0] for entry in profile[table]]
        test.assertEqual(ids, list(range(1, len(ids) + 1)))
    test.assertTrue(all(0 < fields(location)[2][0] <= len(profile[MAPPING]) for location in profile[LOCATION]))
    test.assertTrue(all(0 < len(numbers(sample[1][0])) <= 1000 for sample in samples))
    test.assertEqual(bool(sum(profile[DURATION_NANOS])), is_difference)
    test.assertLess(abs(profile[TIME_NANOS][0] / 1e9 - time.time()), 600)
    types = [profile[STRING][fields(kind)[1][0]].decode() for kind in profile[SAMPLE_TYPE]]
    test.assertEqual(types[:4], ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"])
    values = [numbers(sample[2][0]) for sample in samples]
    test.assertTrue(is_difference or all(min(row) >= 0 for row in values))
    return {name: sum(row[index] for row in values) for index, name in enumerate(types)}
