"""A GPU that exists only as a timeline, driven by the host's real clock."""

from time import perf_counter

COLD_PENALTY = 2.0


class ScriptedMonitor:
    def __init__(self, throttles=(), others=0, rated=None):
        self.throttles, self.others, self.rated = iter(throttles), others, rated
        self.slow = False

    def throttled(self):
        """Reports on the stretch that ends now, and sets the next one's speed."""
        was, self.slow = self.slow, next(self.throttles, False)
        return "power cap" if was else None

    def neighbours(self):
        return self.others

    def peak(self):
        return self.rated


class ScriptedGpu:
    """Work starts when it has been launched and the stream is free, as on a real card."""

    name, backend, architecture, card = "Scripted", "cuda", "sm_90", "scripted"
    memory_clock_khz = bus_bits = 0

    def __init__(self, monitor=None, **facts):
        self.monitor = monitor
        self.busy_until = 0.0
        self.cached, self.log = {}, []
        self.capturing = None
        vars(self).update(facts)

    def _queue(self, seconds):
        self.busy_until = max(self.busy_until, perf_counter()) + seconds

    def launch(self, name, seconds, buffer, effect=lambda: None):
        """A kernel that takes `COLD_PENALTY` times as long if `buffer` is not in the cache."""
        if self.capturing is not None:
            self.capturing.append((name, seconds, buffer, effect))
            return
        cold = id(buffer) not in self.cached
        self.cached[id(buffer)] = buffer
        throttled = self.monitor and self.monitor.slow
        self._queue(seconds * (COLD_PENALTY if cold else 1) * (3 if throttled else 1))
        self.log.append(name)
        effect()

    def synchronize(self):
        if self.capturing is not None:
            raise RuntimeError("operation not permitted when stream is capturing")
        while perf_counter() < self.busy_until:
            pass

    def flush_cache(self):
        self.cached.clear()

    def hold(self, seconds):
        self._queue(seconds)

    def mark(self):
        self._queue(0)
        return self.busy_until

    def seconds(self, start, end):
        self.synchronize()
        return end - start

    def capture(self, work):
        work()
        return self._record(work)

    def capture_after(self, setup, work):
        setup()
        work()
        return self._record(setup)[0], *self._record(work)

    def _record(self, work):
        self.capturing = launches = []
        try:
            result = work()
        finally:
            self.capturing = None
        return lambda: [self.launch(*each) for each in launches], result

    def with_peak_memory(self, call):
        return call(), 4096

    def free_memory(self):
        return 1 << 30
