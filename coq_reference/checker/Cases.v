(** * Proofs by cases that no point loses a vote

    A case describes a point that loses the answer, by rows that are among its first K, rows that
    are not, and the ways in which it may lose. A friend is a row with the answer's label. Each step
    divides, narrows or closes the case on top of a stack, and a proof ends with none open.
    This file only counts. What it needs to know of distances it takes from Reach.v. *)

From KNN Require Export Neighbors.
Local Open Scope nat_scope.

(** [(f, classes)]: exactly [f] friends are inside, and one of [classes] has the votes it needs. *)
Notation threat := (nat * list label)%type.

(** A digital search tree. A proof may put most rows outside, one at a time, so adding a row and
    finding one must be quick. A search follows the bits of [path], which starts as the row. *)
Inductive row_set := NoRows | Rows (row : nat) (even odd : row_set).

Fixpoint add_row (row : nat) (path : Z) (rows : row_set) : row_set :=
  match rows with
  | NoRows => Rows row NoRows NoRows
  | Rows other even odd =>
      if row =? other then rows
      else if (path mod 2 =? 0)%Z then Rows other (add_row row (path / 2) even) odd
      else Rows other even (add_row row (path / 2) odd)
  end.

Fixpoint has_row (row : nat) (path : Z) (rows : row_set) : bool :=
  match rows with
  | NoRows => false
  | Rows other even odd =>
      (row =? other) ||
      if (path mod 2 =? 0)%Z then has_row row (path / 2) even else has_row row (path / 2) odd
  end.

Fixpoint rows_of (rows : row_set) : list nat :=
  match rows with NoRows => [] | Rows row even odd => seq row 1 ++ rows_of even ++ rows_of odd end.

(** The rows of other classes that may be inside are those of [unscreened] that are not outside. *)
Record case := {
  rows_inside : list nat; ruled_out : row_set; unscreened : list nat; threats : list threat }.

Definition rows_outside (c : case) : list nat := rows_of (ruled_out c).

Definition is_outside (c : case) (row : nat) : bool := has_row row (Z.of_nat row) (ruled_out c).

Inductive stack := Proved | Open (top : case) (rest : stack) | Stuck.

Definition is_in (l : list nat) : nat -> bool := let times := count l in fun i => 0 <? times i.

Definition without (unwanted l : list nat) : list nat :=
  let times := count unwanted in filter (fun i => times i =? 0) l.

Definition with_row (row : nat) (rows : list nat) : list nat := distinct (seq row 1 ++ rows).

Definition candidates_of (c : case) : list nat := without (rows_outside c) (unscreened c).

Definition with_threats (c : case) (ts : list threat) : case :=
  Build_case (rows_inside c) (ruled_out c) (unscreened c)
             (filter (fun t => 0 <? length (snd t)) ts).

(** The classes of a threat that are [listed], or with [wanted] false those that are not. *)
Definition focus (listed : list (option label * nat)) (wanted : bool) (t : threat) : threat :=
  let names := map fst (filter (fun entry => snd entry =? fst t) listed) in
  let is_named := is_in (map (fun name => match name with Some c => S c | None => 0 end) names) in
  (fst t, if is_named 0 then (if wanted then snd t else [])
          else filter (fun c => Bool.eqb (is_named (S c)) wanted) (snd t)).

Lemma has_row_spec row path rows : has_row row path rows = true -> In row (rows_of rows).
Proof.
  revert path. induction rows; intros path; [easy |]. cbn [has_row rows_of seq app In].
  rewrite orb_true_iff, Nat.eqb_eq, in_app_iff. destruct (_ =? _)%Z; intuition eauto.
Qed.

Lemma add_row_spec row path rows i : In i (rows_of (add_row row path rows)) -> row = i \/ In i (rows_of rows).
Proof.
  revert path. induction rows as [| other even IHeven odd IHodd]; intros path; [easy |]. cbn [add_row].
  specialize (IHeven (path / 2)%Z). specialize (IHodd (path / 2)%Z).
  destruct (row =? other), (path mod 2 =? 0)%Z; cbn [rows_of seq app In]; rewrite !in_app_iff; tauto.
Qed.

Lemma is_in_spec l i : is_in l i = true <-> In i l.
Proof. unfold is_in. now rewrite Nat.ltb_lt, count_pos. Qed.

Lemma in_without unwanted l i : In i (without unwanted l) <-> In i l /\ ~ In i unwanted.
Proof.
  unfold without. rewrite filter_In, Nat.eqb_eq, (count_pos unwanted). apply and_iff_compat_l. lia.
Qed.

Lemma count_classes (class_of : nat -> label) rows c :
  count (map class_of rows) c = length (filter (fun i => c =? class_of i) rows).
Proof.
  induction rows as [| i rows IH]; [easy |]. cbn [map filter]. rewrite count_cons, IH.
  now destruct (c =? class_of i).
Qed.

Lemma commonest_ge l c :
  (Z.of_nat (count l c) <= maximum (map (fun rival => Z.of_nat (count l rival)) (distinct l)))%Z.
Proof.
  destruct (Nat.eq_0_gt_0_cases (count l c)) as [-> | H%count_pos]; [apply maximum_nonnegative |].
  now apply maximum_ge, (in_map (fun rival => Z.of_nat (count l rival))), nodup_In.
Qed.

Section Steps.
  Variables (n K : nat) (class_of : nat -> label) (own : label) (loses_ties : label -> bool).

  (** Whether [p] is always before [e], as [before e p]; a quick test that all the guards are; and
      whether weighted pairs of a near and a far row are out of reach. *)
  Variables (before : nat -> nat -> bool) (is_behind : list nat -> nat -> bool)
            (refutes : list (nat * nat * Z) -> sparse -> bool).

  Definition friends_in (rows : list nat) : list nat := filter (fun i => class_of i =? own) rows.

  Definition enemies_in (rows : list nat) : list nat :=
    filter (fun i => negb (class_of i =? own)) rows.

  Definition needed (c : label) (f : nat) : nat := if loses_ties c then S f else f.

  Definition is_kept (rows : list nat) : bool :=
    let votes := count (map class_of rows) in
    forallb (fun c => votes c <? needed c (votes own)) (map class_of (enemies_in rows)).

  (** [contenders] has every enemy that is among the first K of some point in reach. *)
  Definition first_case (contenders : list nat) : case :=
    let classes := distinct (map class_of contenders) in
    with_threats (Build_case [] NoRows contenders [])
                 (map (fun f => (f, classes)) (filter (fun f => f + f <=? K) (seq 0 (S K)))).

  (** If a row is inside, so are the guards that are always before it. [hides] says that they
      cannot be, where [seats] is how many more rows would leave no place for it. *)
  Definition screen (guards : list nat) (c : case) : case :=
    let is_inside := is_in (rows_inside c) in
    let barred := filter (is_outside c) guards in
    let new := without (rows_inside c) (distinct guards) in
    let new_friends := friends_in new in
    let new_enemies := enemies_in new in
    let too_many := Z.abs_nat (maximum (map (fun t => Z.of_nat (S (fst t))) (threats c))) in
    let spare := too_many - length (friends_in (rows_inside c)) in
    let hides (is_before : nat -> bool) (seats : nat) :=
      existsb is_before barred ||
      let f := length (filter is_before new_friends) in
      (spare <=? f) || (seats <=? f + length (filter is_before new_enemies)) in
    let free := K - length (rows_inside c) in
    let all_hide := hides (fun _ => true) free in
    let is_behind_all := is_behind guards in
    let stays e :=
      negb (if is_inside e then hides (before e) (S K - length (rows_inside c))
            else if is_behind_all e then all_hide else hides (before e) free) in
    Build_case (rows_inside c) (ruled_out c) (filter stays (candidates_of c)) (threats c).

  (** The classes of a threat that can have the votes they need. The first tests are the same for
      all classes, and often settle it. *)
  Definition feasible (c : case) : threat -> list label :=
    let friends := length (friends_in (rows_inside c)) in
    let enemies := map class_of (enemies_in (rows_inside c)) in
    let seated := count enemies in
    let possible := map class_of (candidates_of c) in
    let available := count possible in
    let most := maximum (map (fun rival => Z.of_nat (available rival)) (distinct possible)) in
    fun t =>
      let f := fst t in
      if (friends <=? f) && (K <=? f + length possible) && (f + length enemies <=? K) &&
         (Z.of_nat f <=? most)%Z
      then filter (fun rival =>
             let votes := needed rival f in
             (votes <=? available rival) && (f + votes + length enemies <=? K + seated rival)) (snd t)
      else [].

  (** Whether the rows inside are too many for every threat. It takes no look at the candidates. *)
  Definition is_overfull (c : case) : bool :=
    let friends := length (friends_in (rows_inside c)) in
    let enemies := length (enemies_in (rows_inside c)) in
    forallb (fun t => (fst t <? friends) || (K <? fst t + enemies)) (threats c).

  Definition is_impossible (c : case) : bool :=
    is_overfull c || existsb (is_outside c) (rows_inside c) ||
    (0 <? length (without (unscreened c) (enemies_in (rows_inside c)))) ||
    let rivals := feasible c in forallb (fun t => length (rivals t) =? 0) (threats c).

  Definition has_pairs (c : case) (pairs : list (nat * nat * Z)) : bool :=
    forallb (is_in (rows_inside c)) (map fst (map fst pairs)) &&
    forallb (is_outside c) (map snd (map fst pairs)).

  Definition take_step (cases : stack) (s : step) : stack :=
    match cases with
    | Open c rest =>
        match s with
        | Split row =>
            if row <? n then
              Open (Build_case (with_row row (rows_inside c)) (ruled_out c) (unscreened c) (threats c))
                (Open (Build_case (rows_inside c) (add_row row (Z.of_nat row) (ruled_out c))
                                  (unscreened c) (threats c))
                   rest)
            else Stuck
        | Focus listed =>
            Open (with_threats c (map (focus listed true) (threats c)))
              (Open (with_threats c (map (focus listed false) (threats c))) rest)
        | Screen guards => if forallb (fun p => p <? n) guards then Open (screen guards c) rest else Stuck
        | Conflict pairs walls => if has_pairs c pairs && refutes pairs walls then rest else Stuck
        | Count => if is_impossible c then rest else Stuck
        end
    | _ => Stuck
    end.

  (** ** Votes *)

  Notation votes rows := (count (map class_of rows)).

  Lemma own_votes rows : votes rows own = length (friends_in rows).
  Proof. rewrite count_classes. f_equal. apply filter_ext. intros. apply Nat.eqb_sym. Qed.

  Lemma rival_votes rows c : c <> own -> votes (enemies_in rows) c = votes rows c.
  Proof.
    intros Hc. induction rows as [| i rows IH]; [easy |]. cbn [enemies_in filter map].
    fold (enemies_in rows). destruct (Nat.eqb_spec (class_of i) own); cbn [negb map];
      rewrite !count_cons, IH; destruct (Nat.eqb_spec c (class_of i)); lia.
  Qed.

  Lemma friends_and_enemies rows : length (friends_in rows) + length (enemies_in rows) = length rows.
  Proof. apply filter_length_split. Qed.

  Lemma in_rivals rows c : In c (map class_of (enemies_in rows)) <-> c <> own /\ 0 < votes rows c.
  Proof.
    rewrite <- count_pos, !in_map_iff. unfold enemies_in. setoid_rewrite filter_In.
    setoid_rewrite negb_true_iff. setoid_rewrite Nat.eqb_neq.
    split; [intros (i & <- & ? & ?) | intros (? & i & <- & ?)]; eauto.
  Qed.

  (** A class without a vote is behind too: the answer has one, or it is behind another class. *)
  Lemma is_kept_spec rows : rows <> [] ->
    is_kept rows = true <-> forall c, c <> own -> votes rows c < needed c (votes rows own).
  Proof.
    intros Hrows. unfold is_kept. rewrite forallb_forall. setoid_rewrite in_rivals.
    setoid_rewrite Nat.ltb_lt. split; [| now intros H c [?%H _]]. intros H c Hc.
    destruct (Nat.eq_0_gt_0_cases (votes rows c)) as [-> |]; [| auto].
    assert (exists first, 0 < votes rows first) as [first Hfirst].
    { destruct rows as [| i rows]; [easy |]. exists (class_of i). apply count_pos. now left. }
    specialize (H first). unfold needed in *.
    destruct (Nat.eq_dec first own); [subst first |]; destruct (loses_ties c), (loses_ties _); lia.
  Qed.

  (** ** Soundness, for the first K rows of any one point in reach *)

  Variables near contenders : list nat.
  Hypotheses (near_distinct : NoDup near) (near_length : length near = K).
  Hypothesis near_contends : incl (enemies_in near) contenders.
  Hypothesis before_spec : forall e p, In e near -> p < n -> before e p = true -> In p near /\ p <> e.
  Hypothesis is_behind_spec : forall guards e p, In e near -> p < n -> In p guards ->
    is_behind guards e = true -> In p near /\ p <> e.
  Hypothesis refutes_spec : forall pairs walls,
    (forall i j, In (i, j) (map fst pairs) -> In i near /\ j < n /\ ~ In j near) ->
    refutes pairs walls <> true.

  Notation friends := (length (friends_in near)).

  Definition Threatens (ts : list threat) : Prop :=
    exists classes rival, In (friends, classes) ts /\ In rival classes /\
                          needed rival friends <= votes (enemies_in near) rival.

  Record Matches (c : case) : Prop := {
    inside_distinct : NoDup (rows_inside c);
    inside_near : incl (rows_inside c) near;
    outside_far : forall j, In j (rows_outside c) -> j < n /\ ~ In j near;
    enemies_unscreened : incl (enemies_in near) (unscreened c);
    threatened : Threatens (threats c) }.

  Fixpoint IsOpen (cases : stack) : Prop :=
    match cases with Proved => False | Open c rest => Matches c \/ IsOpen rest | Stuck => True end.

  Lemma threatens_nonempty ts : Threatens ts -> Threatens (filter (fun t => 0 <? length (snd t)) ts).
  Proof.
    intros (classes & rival & Ht & Hrival & H). exists classes, rival. rewrite filter_In.
    now destruct classes.
  Qed.

  Lemma first_case_matches : is_kept near = false -> Matches (first_case contenders).
  Proof.
    intros (rival & Hrival & Hvotes%Nat.ltb_ge)%forallb_witness.
    rewrite own_votes, <- rival_votes in Hvotes by now apply in_rivals in Hrival.
    split; [constructor | easy.. |]. apply threatens_nonempty.
    exists (distinct (map class_of contenders)), rival. split; [| split; [| easy]].
    - apply (in_map (fun f => (f, _))). rewrite filter_In, in_seq, Nat.leb_le.
      pose proof (count_le_length (map class_of (enemies_in near)) rival) as H. rewrite map_length in H.
      pose proof (friends_and_enemies near). unfold needed in Hvotes. destruct (loses_ties rival); lia.
    - now apply nodup_In, (incl_map class_of near_contends).
  Qed.

  Lemma focus_matches listed c : Matches c ->
    exists wanted, Matches (with_threats c (map (focus listed wanted) (threats c))).
  Proof.
    intros [? ? ? ? (classes & rival & Ht & Hrival & Hvotes)].
    assert (exists wanted, In rival (snd (focus listed wanted (friends, classes)))) as [wanted Hin].
    { unfold focus. cbn [fst snd]. generalize (is_in (map
        (fun name => match name with Some c => S c | None => 0 end)
        (map fst (filter (fun entry => snd entry =? friends) listed)))). intros is_named.
      destruct (is_named 0); [now exists true |]. exists (is_named (S rival)).
      apply filter_In. auto using eqb_reflx. }
    exists wanted. split; try easy. apply threatens_nonempty. eexists _, rival.
    split; [exact (in_map (focus listed wanted) _ _ Ht) | easy].
  Qed.

  Lemma enemies_are_candidates c : Matches c -> incl (enemies_in near) (candidates_of c).
  Proof.
    intros [_ _ Hout Hall _] e He. apply in_without. split; [auto |]. apply filter_In in He.
    now intros ?%Hout.
  Qed.

  (** The rows inside and the new guards that are before [e] are all different, and all near. *)
  Lemma guards_fit c guards e (is_before : nat -> bool) : Matches c -> In e near ->
    (forall p, In p guards -> is_before p = true -> In p near /\ p <> e) ->
    let new := without (rows_inside c) (distinct guards) in
    let f := length (filter is_before (friends_in new)) in
    length (friends_in (rows_inside c)) + f <= friends /\
    length (rows_inside c) + f + length (filter is_before (enemies_in new)) +
      (if is_in (rows_inside c) e then 0 else 1) <= K.
  Proof.
    intros [Hdistinct Hinside _ _ _] He Hbefore new f. subst f. set (added := filter is_before new).
    assert (Hadded : forall p, In p added -> (In p near /\ p <> e) /\ ~ In p (rows_inside c))
      by (intros p [[?%nodup_In ?]%in_without ?]%filter_In; auto).
    assert (Hboth : NoDup (rows_inside c ++ added)).
    { apply no_dup_app. split; [easy |]. split; [do 2 apply NoDup_filter; apply NoDup_nodup |].
      now intros p ? ?%Hadded. }
    assert (Hincl : incl (rows_inside c ++ added) near) by (apply incl_app; [| intros p ?%Hadded]; easy).
    pose proof (friends_and_enemies added) as Hsplit. unfold friends_in, enemies_in in *.
    rewrite !(filter_comm is_before). fold added. split.
    - rewrite <- app_length, <- filter_app. now apply filter_length_incl.
    - destruct (is_in (rows_inside c) e) eqn:E.
      + apply NoDup_incl_length in Hincl; [rewrite app_length in Hincl; lia | easy].
      + enough (H : length (e :: rows_inside c ++ added) <= length near)
          by (cbn [length] in H; rewrite app_length in H; lia).
        apply NoDup_incl_length; [constructor; [| easy] | now apply incl_cons].
        intros [?%is_in_spec | ?%Hadded]%in_app_or; [congruence | easy].
  Qed.

  Lemma screen_matches guards c : (forall p, In p guards -> p < n) -> Matches c -> Matches (screen guards c).
  Proof.
    intros Hguards Hc. pose proof Hc as [? ? Hout _ Hthreat]. split; try easy. intros e He.
    apply filter_In. split; [now apply enemies_are_candidates |]. apply filter_In in He as [He _].
    set (too_many := Z.abs_nat _). assert (friends < too_many).
    { destruct Hthreat as (classes & _ & Ht & _).
      apply (in_map (fun t : threat => Z.of_nat (S (fst t)))), maximum_ge in Ht. cbn [fst] in Ht. lia. }
    assert (Hbarred : forall is_before, (forall p, In p guards -> is_before p = true -> In p near /\ p <> e) ->
      existsb is_before (filter (is_outside c) guards) = false).
    { intros is_before Hbefore. apply not_true_is_false.
      now intros (p & [Hp ?%has_row_spec%Hout]%filter_In & ?%(Hbefore p Hp))%existsb_exists. }
    pose proof (fun is_before => guards_fit c guards e is_before Hc He) as Hfit. cbv zeta in Hfit.
    destruct (is_in (rows_inside c) e); [| destruct (is_behind guards e) eqn:E];
      rewrite negb_true_iff, Hbarred, !orb_false_iff, !Nat.leb_gt by eauto;
      [destruct (Hfit (before e)) | destruct (Hfit (fun _ => true)) | destruct (Hfit (before e))];
      solve [eauto | lia].
  Qed.

  Lemma some_threat_is_feasible c : Matches c -> exists t rival, In t (threats c) /\ In rival (feasible c t).
  Proof.
    intros Hc. pose proof (enemies_are_candidates c Hc) as Hcandidates.
    destruct Hc as [Hdistinct Hinside _ _ (classes & rival & Ht & Hrival & Hvotes)].
    exists (friends, classes), rival. split; [easy |]. unfold feasible. cbn [fst snd]. rewrite !map_length.
    assert (Henemies : NoDup (enemies_in near)) by now apply NoDup_filter.
    pose proof (friends_and_enemies near). pose proof (NoDup_incl_length Henemies Hcandidates).
    assert (length (friends_in (rows_inside c)) <= friends) by now apply filter_length_incl.
    assert (length (enemies_in (rows_inside c)) <= length (enemies_in near)) by now apply filter_length_incl.
    assert (votes (enemies_in near) rival <= votes (candidates_of c) rival)
      by (rewrite !count_classes; now apply filter_length_incl).
    assert (length (enemies_in (rows_inside c)) + votes (enemies_in near) rival <=
            length (enemies_in near) + votes (enemies_in (rows_inside c)) rival).
    { rewrite !count_classes. set (is_rival := fun i => rival =? class_of i).
      pose proof (filter_length_split is_rival (enemies_in near)).
      pose proof (filter_length_split is_rival (enemies_in (rows_inside c))).
      pose proof (filter_length_incl (fun i => negb (is_rival i)) (enemies_in (rows_inside c))
        (enemies_in near) (NoDup_filter _ Hdistinct) (filter_incl _ _ _ Hinside)). lia. }
    assert (friends <= needed rival friends) by (unfold needed; destruct (loses_ties rival); lia).
    pose proof (commonest_ge (map class_of (candidates_of c)) rival).
    replace (_ && _) with true by (symmetry; rewrite !andb_true_iff, !Nat.leb_le, Z.leb_le; lia).
    rewrite filter_In, andb_true_iff, !Nat.leb_le. split; [easy | lia].
  Qed.

  Lemma impossible_matches_nothing c : is_impossible c = true -> ~ Matches c.
  Proof.
    intros H Hc. pose proof Hc as [_ Hinside Hout Hall _].
    apply orb_prop in H as [[[H | H]%orb_prop | H]%orb_prop | H].
    - destruct (some_threat_is_feasible c Hc) as (t & rival & Ht & Hrival).
      unfold is_overfull in H. rewrite forallb_forall in H. apply H in Ht.
      unfold feasible in Hrival. rewrite !map_length in Hrival. destruct (_ && _) eqn:E; [| easy].
      rewrite orb_true_iff, !Nat.ltb_lt in Ht. rewrite !andb_true_iff, !Nat.leb_le in E. lia.
    - now apply existsb_exists in H as (i & ?%Hinside & ?%has_row_spec%Hout).
    - destruct (without _ _) as [| e l] eqn:E; [easy |]. pose proof (in_eq e l) as He. rewrite <- E in He.
      now apply in_without in He as [?%(filter_incl _ _ _ Hinside)%Hall ?].
    - destruct (some_threat_is_feasible c Hc) as (t & rival & Ht & Hrival).
      rewrite forallb_forall in H. apply H in Ht. now destruct (feasible c t).
  Qed.

  Lemma take_step_open cases s : IsOpen cases -> IsOpen (take_step cases s).
  Proof.
    destruct cases as [| c rest |]; [easy | | easy]. cbn [take_step].
    destruct s as [row | listed | guards | pairs walls |].
    - destruct (Nat.ltb_spec row n); [| easy]. cbn [IsOpen]. intros [[] | ?]; [| tauto].
      destruct (in_dec Nat.eq_dec row near); [left | right; left]; split; try easy;
        [apply NoDup_nodup | intros ? [<- | ?]%nodup_In; auto | intros ? [<- | ?]%add_row_spec; auto].
    - cbn [IsOpen]. intros [[[] ?]%(focus_matches listed) | ?]; tauto.
    - destruct (forallb _ _) eqn:E; [| easy]. rewrite forallb_forall in E.
      intros [? | ?]; [left | now right]. apply screen_matches; [| easy]. now intros p ?%E%Nat.ltb_lt.
    - destruct (_ && _) eqn:E; [| easy]. intros [[_ Hinside Hout _ _] | ?]; [exfalso | easy].
      apply andb_prop in E as [[Hnear Hfar]%andb_prop E]. rewrite forallb_forall in Hnear, Hfar.
      revert E. apply refutes_spec. intros i j Hij. split.
      + apply Hinside, is_in_spec, Hnear, (in_map fst _ _ Hij).
      + apply Hout, (has_row_spec _ (Z.of_nat j)), Hfar, (in_map snd _ _ Hij).
    - destruct (is_impossible c) eqn:E; [| easy]. now intros [?%impossible_matches_nothing | ?].
  Qed.

  Lemma proof_keeps proof :
    fold_left take_step proof (Open (first_case contenders) Proved) = Proved -> is_kept near = true.
  Proof.
    intros H. apply not_false_is_true. intros Hlost%first_case_matches.
    assert (Hopen : IsOpen (Open (first_case contenders) Proved)) by now left. revert H Hopen.
    generalize (Open (first_case contenders) Proved). induction proof as [| s proof IH]; intros cases H Hopen.
    - cbn in H. now subst.
    - exact (IH _ H (take_step_open _ _ Hopen)).
  Qed.
End Steps.
