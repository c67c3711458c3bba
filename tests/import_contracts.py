"""A contract for import-linter that lists the libraries which a package may use. Its own kinds can only forbid."""

import sys

from importlinter import Contract, ContractCheck, fields, output


class OnlyTheseLibraries(Contract):
    """Modules under `source` import the standard library, tyndall itself, and `libraries`."""

    source = fields.StringField()
    libraries = fields.ListField(subfield=fields.StringField(), required=False)

    def check(self, graph, verbose):
        allowed = {*sys.stdlib_module_names, "tyndall", *(self.libraries or [])}
        broken = [
            f"{module} imports {imported}"
            for module in sorted({self.source, *graph.find_descendants(self.source)})
            for imported in sorted(graph.find_modules_directly_imported_by(module))
            if imported.partition(".")[0] not in allowed
        ]
        return ContractCheck(kept=not broken, metadata={"broken": broken})

    def render_broken_contract(self, check):
        for line in check.metadata["broken"]:
            output.print_error(line)
