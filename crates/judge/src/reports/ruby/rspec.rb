# Writes RSpec's events for `events.rs` to read. SPEC_OPTS requires it. A `--format` there would replace the user's own.
require "json"

module CallboardProbe
  class Journal
    def initialize(settings_file)
      @settings = JSON.parse(File.read(settings_file, encoding: "UTF-8"))
      number = Dir.children(@settings["results"]).size
      begin
        @file = File.open(File.join(@settings["results"], "#{number}.run"), "wbx")
      rescue Errno::EEXIST
        number += 1
        retry
      end
      @file.sync = true
      @file.write("events\nRSpec\nshared\n")
      @pid = Process.pid
    end

    def narrowed?
      !@settings["only"].nil?
    end

    def selects?(example)
      suite = suite_of(example)
      @settings["only"].any? { |test| test["suite"] == suite }
    end

    def example(example)
      result = example.execution_result
      status = result.status.to_s
      status = result.pending_exception ? "known_failure" : "skipped" if status == "pending"
      suite = suite_of(example)
      # An example with no title gets one from its matcher or its line, and both can change.
      title = example.metadata[:description_args].first.to_s
      titles = [*example.example_group.parent_groups.reverse.map(&:description), title]
      write(event: "test", name: [suite, *titles].join(" > "), status: status, suite: suite,
            file: relative(example.metadata[:absolute_file_path]), declared_as: title, output: text(result.exception))
    end

    def unloaded(error, context)
      file = context[/while loading (.*)\.$/, 1]
      write(event: "unloaded", suite: file ? relative(file) : "RSpec", error: text(error))
    end

    def write(event)
      return unless Process.pid == @pid

      valid = event.transform_values { |value| value[0, 16_384].dup.force_encoding("UTF-8").scrub }
      @file.write("#{JSON.generate(valid)}\n")
    end

    private

    def suite_of(example)
      relative(example.metadata[:rerun_file_path])
    end

    def relative(path)
      File.expand_path(path).delete_prefix("#{@settings["checkout"]}/")
    end

    def text(error)
      error ? ["#{error.class}: #{error.message}", *error.backtrace&.grep_v(%r{/lib/rspec/})].join("\n") : ""
    end
  end

  module Reporter
    %i[example_passed example_failed example_pending].each do |name|
      define_method(name) { |example| super(example).tap { JOURNAL.example(example) if outermost? } }
    end

    def notify_non_example_exception(error, context)
      JOURNAL.unloaded(error, context) if outermost?
      super
    end

    def fail_fast_limit_met?
      !outermost? && super
    end

    private

    # An example that runs examples of its own does so with another configuration or another reporter.
    def outermost?
      @configuration.equal?(CONFIGURATION) && equal?(CONFIGURATION.reporter)
    end
  end

  module Runner
    # An `exit` in an example passes through here as an exception, so no end is written.
    def run_specs(*)
      return super unless @configuration.equal?(CONFIGURATION)

      if JOURNAL.narrowed?
        @world.all_example_groups.each { |group| group.filtered_examples.select! { |one| JOURNAL.selects?(one) } }
      end
      code = super
      JOURNAL.write(event: "end")
      JOURNAL.narrowed? ? 0 : code
    end
  end

  # Without the variable, a runner that an example starts is left alone.
  settings_file = ENV.delete("CALLBOARD_PROBE")
  if settings_file
    JOURNAL = Journal.new(settings_file)
    CONFIGURATION = RSpec.configuration
    RSpec::Core::Reporter.prepend(Reporter)
    RSpec::Core::Runner.prepend(Runner)
    # RSpec runs no example once a file has failed to load.
    at_exit { JOURNAL.write(event: "end") if RSpec.world.non_example_failure && $!.is_a?(SystemExit) && !$!.success? }
  end
end
