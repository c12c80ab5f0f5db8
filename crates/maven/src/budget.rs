//! Properties, managed exclusions and `*` multiply what a descriptor says. This bounds the product.

use std::cell::Cell;

use crate::Error;

const MAX_BYTES: usize = 32 << 20;
/// About what an entry of a list takes beside its text.
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    /// Counts one entry with this much text.
    pub fn spend(&self, text_bytes: usize) -> Result<(), Error> {
        self.0.set(self.0.get() + ENTRY_BYTES + text_bytes);
        if self.0.get() > MAX_BYTES {
            return Err(Error::invalid(format!("it expands to more than {} MiB", MAX_BYTES >> 20)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use crate::error::Miss;
    use crate::platform::Activation;
    use crate::xml::Element;
    use crate::{Platform, ivy_file, pom};

    const REFUSAL: &str = "it expands to more than 32 MiB";

    fn many(pattern: &str) -> String {
        (0..3000).map(|number| pattern.replace('N', &number.to_string())).collect()
    }

    #[test]
    fn a_pom_that_multiplies_is_refused() {
        let module = "<groupId>g</groupId><artifactId>a</artifactId>";
        let exclusions = many(&format!("<exclusion>{module}</exclusion>"));
        for (start, version) in [
            (format!("<properties><p>{}</p></properties>", "a".repeat(16_000)), "${p}N"),
            (
                format!(
                    "<dependencyManagement><dependencies><dependency>{module}<exclusions>\
                     {exclusions}</exclusions></dependency></dependencies></dependencyManagement>"
                ),
                "N",
            ),
        ] {
            let all =
                many(&format!("<dependency>{module}<version>{version}</version></dependency>"));
            let text = format!("<project>{start}<dependencies>{all}</dependencies></project>");
            let (project, platform) = (Element::parse(&text).unwrap(), Platform::default());
            let read =
                pom::read(&project, &Activation::new(&platform), &mut |_, _| Ok(Rc::default()));
            assert!(matches!(read, Err(Miss::Failed(error)) if error.message == REFUSAL));
        }
    }

    #[test]
    fn an_ivy_file_that_multiplies_is_refused() {
        for (confs, dependencies) in [
            (many("<conf name='N'/>"), many("<dependency/>")),
            (many("<conf name='N'/>"), format!("<dependency>{}</dependency>", many("<artifact/>"))),
            (String::new(), format!("<dependency conf='{0}->{0}'/>", many("N,"))),
            (String::new(), many("<dependency/><exclude org='N'/>")),
        ] {
            let text = format!(
                "<m><configurations>{confs}</configurations><dependencies>{dependencies}</dependencies></m>"
            );
            let error = ivy_file::read(&Element::parse(&text).unwrap(), "g").unwrap_err();
            assert_eq!(error.message, REFUSAL);
        }
    }
}
