{% set failed = steps|selectattr("outcome", "in", ["failed", "aborted"])|list|length + checks|rejectattr("passed")|list|length + (1 if verdict and verdict != "clean" else 0) %}
{% set skipped = steps|rejectattr("outcome")|list|length + (0 if verdict else 1) %}
<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{{ name }} {{ run }}" tests="{{ steps|length + checks|length + 1 }}" failures="{{ failed }}" errors="0" skipped="{{ skipped }}" timestamp="{{ opened[:19] }}">
{% for it in steps %}
    <testcase classname="steps" name="{{ it.id }}" time="{{ it.seconds or 0 }}">
{% if not it.outcome %}
      <skipped message="{{ "no step failed" if it.when == "failure" and outcome == "passed" else "the step did not finish" }}"/>
{% elif it.outcome != "passed" %}
      <failure type="{{ it.outcome }}" message="{{ it.reason }}"/>
{% endif %}
    </testcase>
{% endfor %}
{% for it in checks %}
    <testcase classname="checks.{{ it.step }}" name="{{ it.assertion }}">
{% if not it.passed %}
      <failure type="assertion" message="{{ it.saw }}"/>
{% endif %}
    </testcase>
{% endfor %}
{% set staying = resources|selectattr("state", "in", ["excepted", "waived"])|list %}
    <testcase classname="proof" name="nothing is left{{ ", but for the exceptions" if staying }}{{ ", as far as the run could see" if not_seen }}">
{% if not verdict %}
      <skipped message="there is no verdict yet"/>
{% elif verdict != "clean" %}
      <failure type="{{ verdict }}" message="the verdict is {{ verdict }}">
{% for it in resources if it.unresolved %}
{{ it.kind }} {{ it.name }}: {{ it.reason }}
{% endfor %}
{% for it in scans if not it.finished %}
the scan of {{ it.place }} did not finish: {{ it.reason }}
{% endfor %}
      </failure>
{% endif %}
{% set not_passed = cleanups|rejectattr("outcome", "eq", "passed")|list %}
{% if staying or not_seen or not_passed %}
      <system-out>
{% for it in staying %}
{{ it.state }}: {{ it.kind }} {{ it.name }}: {{ it.reason }}
{% endfor %}
{% for it in not_seen %}
not seen: {{ it }}
{% endfor %}
{% for it in not_passed %}
the cleanup of step {{ it.step }} did not pass
{% endfor %}
      </system-out>
{% endif %}
    </testcase>
  </testsuite>
</testsuites>
