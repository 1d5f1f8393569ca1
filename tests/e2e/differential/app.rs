//! Generates an app: descriptors, jars, classes and files.

use std::fmt;

use super::classes::Class;
use super::descriptor::{self, Patterns};
use super::dice::Dice;
use crate::apps::Files;

/// Every app has these.
pub const FILES: [&str; 9] = [
    "index.html",
    "x.txt",
    "a/x.txt",
    "a/index.html",
    "a/b/x.txt",
    "b/x.txt",
    "c d/x.txt",
    "WEB-INF/x.txt",
    "META-INF/x.txt",
];

/// Descriptors, annotations and code draw on the same few names, so that they meet.
pub const SERVLET_NAMES: [&str; 6] = ["s1", "s2", "s3", "s4", "s5", "s6"];
pub const FILTER_NAMES: [&str; 4] = ["f1", "f2", "f3", "f4"];

const OWN_CLASSES: &str = "WEB-INF/classes";
const INITIALIZERS: &str = "META-INF/services/jakarta.servlet.ServletContainerInitializer";

pub struct App {
    pub name: String,
    pub has_form_login: bool,
    pub classes: Vec<Class>,
    /// The app's own files, and then each jar's.
    folders: Vec<Folder>,
}

#[derive(Default)]
struct Folder {
    /// Absent for the app itself.
    jar: Option<String>,
    texts: Vec<(String, String)>,
    classes: Vec<String>,
}

impl App {
    pub fn generate(number: usize, dice: &Dice) -> App {
        let mut app = App { name: format!("app{number}"), has_form_login: false, classes: vec![], folders: vec![] };
        let patterns = Patterns::new(dice);
        let login = descriptor::login(dice);
        app.has_form_login = login.contains("FORM");

        let mut own = app.annotated_folder(dice, &patterns);
        let declarations = app.declarations(dice, &patterns, true);
        let is_login_in_jar = dice.chance(15);
        let (own_login, mut jar_login) = if is_login_in_jar { (String::new(), login) } else { (login, String::new()) };
        if dice.chance(92) {
            own.add("WEB-INF/web.xml", descriptor::web_xml(dice, &(declarations + &own_login), &patterns));
        }
        if dice.chance(12) {
            let body = descriptor::protections(dice) + &app.declarations(dice, &patterns, false);
            own.add("WEB-INF/tomcat-web.xml", format!("<web-app version='6.1'>\n{body}</web-app>"));
        }
        if dice.chance(40) {
            own.add("META-INF/context.xml", descriptor::context_xml(dice));
        }
        app.folders.push(own);

        for name in ["A", "B", "C"].into_iter().take(dice.up_to(3).max(usize::from(is_login_in_jar))) {
            let mut jar = Folder { jar: Some(format!("{name}.jar")), ..app.annotated_folder(dice, &patterns) };
            if dice.chance(75) || !jar_login.is_empty() {
                let body = dice.maybe(50, app.declarations(dice, &patterns, false)) + &std::mem::take(&mut jar_login);
                jar.add("META-INF/web-fragment.xml", descriptor::fragment(dice, name, &body));
            }
            if dice.chance(30) {
                jar.add("META-INF/resources/b/c", "<<file of a jar>>".to_owned());
            }
            app.folders.push(jar);
        }
        app
    }

    fn annotated_folder(&mut self, dice: &Dice, patterns: &Patterns) -> Folder {
        let mut folder = Folder::default();
        // Two annotations of one name in one folder would be read in no certain order.
        for name in dice.some(&SERVLET_NAMES, 2).into_iter().filter(|_| dice.chance(50)) {
            folder.classes.push(self.add_class(|class| Class::web_servlet(class, name, dice, patterns)));
        }
        for name in dice.some(&FILTER_NAMES, 2).into_iter().filter(|_| dice.chance(30)) {
            folder.classes.push(self.add_class(|class| Class::web_filter(class, name, dice)));
        }
        if dice.chance(25) {
            let servlet = self.add_class(|class| Class::servlet(class, dice));
            // Those of jars run in no certain order, so only the app's own touches what others have registered.
            let is_own = self.folders.is_empty();
            let initializer = self.add_class(|class| Class::initializer(class, &servlet, is_own, dice, patterns));
            folder.add(INITIALIZERS, initializer.clone());
            folder.classes.extend([servlet, initializer]);
        }
        folder
    }

    fn declarations(&mut self, dice: &Dice, patterns: &Patterns, is_main: bool) -> String {
        let mut text = descriptor::filters(dice);
        for name in dice.some(&SERVLET_NAMES, 3) {
            let class = self.add_class(|class| Class::servlet(class, dice));
            text += &descriptor::servlet(dice, name, &class, patterns, is_main);
        }
        text
    }

    /// Gives the class's binary name.
    fn add_class(&mut self, make: impl FnOnce(String) -> Class) -> String {
        let class = make(format!("{}_{}", self.name.to_uppercase(), self.classes.len()));
        let name = class.binary_name();
        self.classes.push(class);
        name
    }

    pub fn war(&self, compiled: &Files) -> Vec<u8> {
        let mut war = FILES.iter().fold(Files::default(), |war, name| war.with(name, format!("<<file {name}>>")));
        let in_jars: Vec<&String> = self.folders[1..].iter().flat_map(|folder| &folder.classes).collect();
        let own = self.classes.iter().map(Class::binary_name).filter(|name| !in_jars.contains(&name));
        war =
            war.and(class_files(compiled, Class::COMMON.map(str::to_owned).into_iter().chain(own)).below(OWN_CLASSES));
        for folder in &self.folders {
            let Some(jar) = &folder.jar else {
                let place =
                    |name: &str| if name == INITIALIZERS { format!("{OWN_CLASSES}/{name}") } else { name.into() };
                war = folder.texts.iter().fold(war, |war, (name, text)| war.with(&place(name), text.as_str()));
                continue;
            };
            let classes = class_files(compiled, folder.classes.iter().cloned()).with("README", "a jar needs an entry");
            let files = folder.texts.iter().fold(classes, |files, (name, text)| files.with(name, text.as_str()));
            war = war.with(&format!("WEB-INF/lib/{jar}"), files.zip());
        }
        war.zip()
    }
}

fn class_files(compiled: &Files, names: impl Iterator<Item = String>) -> Files {
    let files = names.map(|name| name.replace('.', "/") + ".class");
    files.fold(Files::default(), |all, file| all.with(&file, compiled.get(&file)))
}

impl Folder {
    fn add(&mut self, name: &str, text: String) {
        self.texts.push((name.to_owned(), text));
    }
}

impl fmt::Display for App {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "======== {}", self.name)?;
        for folder in &self.folders {
            writeln!(out, "==== {}, with {:?}", folder.jar.as_deref().unwrap_or("the WAR"), folder.classes)?;
            folder.texts.iter().try_for_each(|(name, text)| writeln!(out, "-- {name}\n{text}"))?;
        }
        writeln!(out, "==== classes")?;
        self.classes.iter().try_for_each(|class| writeln!(out, "{}", class.source))
    }
}
