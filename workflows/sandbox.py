"""What workflow code shares with the worker, instead of importing it anew for each run."""

from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions


def workflow_runner() -> SandboxedWorkflowRunner:
    shared = SandboxRestrictions.default.with_passthrough_modules("outlast.contracts", "pydantic", "pydantic_core")
    return SandboxedWorkflowRunner(restrictions=shared)
